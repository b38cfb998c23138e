/* NumPy's .npy format, in the oldest version that holds the header. */
#ifndef CTL_NPY_H
#define CTL_NPY_H

#include "client/ctl/npy_dtype.h"

/* False, with errno set, on a write error. */
bool npy_write(FILE *stream, const struct array *array, const struct npy_dtype *dtype);

#endif
