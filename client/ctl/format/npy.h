/* NumPy's .npy format, in the oldest version that holds the header. */
#pragma once

#include "client/ctl/format/element.h"

/* The NumPy type that an HDF5 type is saved as. */
struct npy_dtype {
    const h5c_datatype *source;
    size_t size;
    size_t offset;    /* within the enclosing structure */
    bool is_verbatim; /* the bytes can be copied from the source unchanged */
    size_t n_parts;
    struct npy_dtype *parts; /* a structure's fields, or the one item type of a subarray */
};

/* Returns why .npy cannot hold the array, or NULL. Deinitialize `dtype` either way. */
const char *npy_dtype_init(struct npy_dtype *dtype, const h5c_request *array);
void npy_dtype_deinit(struct npy_dtype *dtype);

/* False, with errno set, on a write error. */
bool npy_write(FILE *stream, const h5c_request *array, const struct npy_dtype *dtype);
