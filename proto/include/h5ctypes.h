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
    X(H5C_ERR_CRASHED, -20, "the file crashes or hangs libhdf5")                                   \
    X(H5C_ERR_INTERRUPTED, -21, "interrupted")                                                     \
    X(H5C_ERR_REWRITTEN, -22, "the file has been changed since it was opened")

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

/* A class says what one element is in memory. Members of a compound need not be aligned. */
typedef enum h5c_class {
    H5C_CLASS_INTEGER,
    H5C_CLASS_FLOAT,
    H5C_CLASS_BITFIELD,
    H5C_CLASS_ENUM,         /* a `base`, with names for some values in `members` */
    H5C_CLASS_COMPLEX,      /* two of `base`, the real part first. h5py's are compounds */
    H5C_CLASS_OPAQUE,       /* `size` bytes */
    H5C_CLASS_FIXED_STRING, /* `size` bytes, with no NUL if the text fills them */
    H5C_CLASS_COMPOUND,     /* `members`, each at its offset */
    H5C_CLASS_ARRAY,        /* `shape` of `base`, in row-major order */
    H5C_CLASS_STRING,       /* a const char *, never NULL */
    H5C_CLASS_SEQUENCE,     /* an h5c_sequence of `base` */
    H5C_CLASS_REFERENCE,    /* a const h5c_reference *, never NULL */
} h5c_class;

typedef enum h5c_padding {
    H5C_NUL_TERMINATED, /* anything may follow the NUL */
    H5C_NUL_PADDED,
    H5C_SPACE_PADDED,
} h5c_padding;

typedef struct h5c_member {
    const char *name;
    const struct h5c_datatype *type; /* NULL in an enum */
    size_t offset;
    int64_t value; /* in an enum; cast it if the base is unsigned */
} h5c_member;

/* Only the library creates an h5c_datatype. Fields that its class does not use are zero. */
typedef struct h5c_datatype {
    h5c_class type_class;
    h5c_type number; /* which integer or float; for a bitfield or enum, the underlying integer */
    size_t size;     /* bytes per element */
    bool is_signed;
    bool big_endian;
    bool has_pointers; /* the type is, or contains, a string, sequence or reference */
    bool is_utf8;      /* a string that is marked as UTF-8, and not as ASCII */
    bool is_region;    /* a reference that can select elements */
    h5c_padding padding;
    const char *tag; /* of an opaque type */
    const struct h5c_datatype *base;
    int rank;
    const uint64_t *shape;
    size_t n_members;
    const h5c_member *members;
} h5c_datatype;

typedef struct h5c_sequence {
    size_t length;
    const void *items;
} h5c_sequence;

typedef enum h5c_region {
    H5C_REGION_NONE,   /* refers to the object, and not to elements */
    H5C_REGION_ALL,    /* every element */
    H5C_REGION_BLOCKS, /* for each block, its first corner and then its last */
    H5C_REGION_POINTS,
} h5c_region;

typedef struct h5c_reference {
    /* NULL for a null reference; "" if no path leads to the object. See H5C_REFS_BY_ADDRESS. */
    const char *path;
    const char *file;      /* NULL for an object in the same file */
    const char *attribute; /* NULL unless the reference is to an attribute */
    h5c_region region;
    int rank;
    size_t count; /* of blocks or points */
    const uint64_t *coordinates;
} h5c_reference;

typedef enum h5c_kind {
    H5C_DATASET, /* or an attribute */
    H5C_GROUP,
    H5C_NAMED_DATATYPE,
} h5c_kind;

typedef enum h5c_storage {
    H5C_CONTIGUOUS,
    H5C_COMPACT,
    H5C_CHUNKED,
    H5C_EXTERNAL, /* raw bytes in other files */
    H5C_VIRTUAL,
} h5c_storage;

typedef enum h5c_order {
    H5C_BY_NAME,
    H5C_BY_CREATION, /* by name, unless the file tracks creation order */
    H5C_BY_STORAGE,  /* by address, so that reads in this order go front to back */
    H5C_ATTRIBUTES,  /* lists an object's attributes, ordered as by H5C_BY_CREATION */
} h5c_order;

typedef enum h5c_link {
    H5C_HARD_LINK, /* or an attribute */
    H5C_SOFT_LINK,
    H5C_EXTERNAL_LINK,
    H5C_USER_LINK, /* only the program that made it can follow it */
} h5c_link;

typedef struct h5c_entry {
    const char *name;
    h5c_link link;
    const char *target;      /* of a soft or external link, else "" */
    const char *target_file; /* of an external link, else "" */
} h5c_entry;

typedef struct h5c_filter {
    unsigned id;      /* as registered with The HDF Group: 1 is deflate */
    const char *name; /* as the file spells it; may be empty */
    size_t n_parameters;
    const uint32_t *parameters;
} h5c_filter;

#endif
