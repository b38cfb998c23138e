/* The NumPy type that an HDF5 type is saved as. */
#ifndef CTL_NPY_DTYPE_H
#define CTL_NPY_DTYPE_H

#include <stdio.h>

#include "client/ctl/array.h"

struct npy_dtype {
    const h5c_datatype *source;
    size_t size;
    size_t offset;    /* in the structure that holds it */
    bool is_verbatim; /* its bytes are those of the source */
    size_t n_parts;
    struct npy_dtype *parts; /* a structure's fields, or the one item type of a subarray */
};

/* Returns why the format cannot hold the array, or NULL. Deinitialize it either way. */
const char *npy_dtype_init(struct npy_dtype *dtype, const struct array *array);
void npy_dtype_deinit(struct npy_dtype *dtype);

/* Both print Python. The first leaves out the axes of a subarray, which the second appends. */
void npy_dtype_print_descr(FILE *stream, const struct npy_dtype *dtype);
void npy_dtype_print_shape(FILE *stream, const struct npy_dtype *dtype, int rank,
                           const uint64_t *shape);

void npy_dtype_write(FILE *stream, const struct npy_dtype *dtype, struct bytes elements);

#endif
