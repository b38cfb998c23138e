/* Error codes and type descriptions of h5cached. Programs include <h5cclient.h> instead. */
#ifndef H5CTYPES_H
#define H5CTYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define H5C_MAX_RANK 32

/* One row per status: name, value, meaning. */
#define H5C_STATUSES(X)                                                                            \
    X(H5C_OK, 0, "success")                                                                        \
    X(H5C_ERR_INVALID, -1, "invalid argument")                                                     \
    X(H5C_ERR_NO_FILE, -2, "no such file")                                                         \
    X(H5C_ERR_PERMISSION, -3, "permission denied")                                                 \
    X(H5C_ERR_NOT_HDF5, -4, "not an HDF5 file")                                                    \
    X(H5C_ERR_NO_DATASET, -5, "no such dataset")                                                   \
    X(H5C_ERR_RANGE, -6, "selection out of range")                                                 \
    X(H5C_ERR_BUFFER, -7, "buffer too small")                                                      \
    X(H5C_ERR_TYPE, -8, "the type cannot be converted")                                            \
    X(H5C_ERR_UNSUPPORTED, -9, "not supported")                                                    \
    X(H5C_ERR_FILTER, -10, "a filter is missing")                                                  \
    X(H5C_ERR_CORRUPT, -11, "the file is damaged")                                                 \
    X(H5C_ERR_BUSY, -12, "a writer has the file open")                                             \
    X(H5C_ERR_CHANGED, -13, "the file keeps changing")                                             \
    X(H5C_ERR_IO, -14, "input/output error")                                                       \
    X(H5C_ERR_NO_MEMORY, -15, "out of memory")                                                     \
    X(H5C_ERR_LIMIT, -16, "a limit was exceeded")                                                  \
    X(H5C_ERR_NO_DAEMON, -17, "the daemon cannot be reached")                                      \
    X(H5C_ERR_TIMEOUT, -18, "the daemon did not answer in time")                                   \
    X(H5C_ERR_PROTOCOL, -19, "protocol error")                                                     \
    X(H5C_ERR_CRASHED, -20, "the file crashes or hangs libhdf5")

#define H5C_STATUS_ENUMERATOR(name, value, meaning) name = (value),
enum h5c_status {
    H5C_STATUSES(H5C_STATUS_ENUMERATOR)
};
#undef H5C_STATUS_ENUMERATOR

/* The number types that a read can convert to. */
typedef enum h5c_type {
    H5C_STORED = 0, /* in a request: keep the stored type; in a result: not one of those below */
    H5C_INT8,
    H5C_UINT8,
    H5C_INT16,
    H5C_UINT16,
    H5C_INT32,
    H5C_UINT32,
    H5C_INT64,
    H5C_UINT64,
    H5C_FLOAT16,
    H5C_FLOAT32,
    H5C_FLOAT64,
    H5C_LONG_DOUBLE,
} h5c_type;

typedef enum h5c_class {
    H5C_CLASS_INTEGER,
    H5C_CLASS_FLOAT,
} h5c_class;

/* What one element of a result looks like in memory. Only the library makes these. */
typedef struct h5c_datatype {
    h5c_class type_class;
    h5c_type number; /* which integer or float */
    size_t size;     /* bytes per element */
    bool is_signed;
    bool big_endian; /* the byte order in the file; results come in the machine's own */
} h5c_datatype;

typedef enum h5c_storage {
    H5C_CONTIGUOUS,
    H5C_COMPACT,
    H5C_CHUNKED,
} h5c_storage;

typedef struct h5c_filter {
    unsigned id;      /* as registered with The HDF Group: 1 is deflate */
    const char *name; /* as the file spells it; may be empty */
    size_t n_parameters;
    const uint32_t *parameters;
} h5c_filter;

#endif
