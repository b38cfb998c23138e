/*
 * libh5cclient: reads HDF5 datasets through h5cached, without opening them with libhdf5.
 *
 * A read returns what a fresh libhdf5 open would return at that moment, or an error. Any number of
 * threads may share a client, and the child of a fork may go on using it. The library never exits,
 * prints or installs a signal handler, and never waits for the daemon without a deadline.
 *
 * Functions that return int return H5C_OK or a negative H5C_ERR_ code from <h5ctypes.h>.
 * Start every struct from zeros (= {0}, or a designated initializer): zero is each field's default,
 * and later releases give meaning to the reserved ones.
 */
#ifndef H5CCLIENT_H
#define H5CCLIENT_H

#include "h5ctypes.h"

#ifdef __cplusplus
extern "C" {
#endif

#define H5C_API __attribute__((visibility("default")))

typedef struct h5c_client h5c_client;

typedef struct h5c_options {
    /* Default: $H5C_SOCKET, else the system's daemon, else a private one, started if need be. */
    const char *socket;
    /* The h5cached to start. Default: $H5C_DAEMON, else the one installed with us, else PATH's. */
    const char *daemon_program;
    bool no_start;             /* never start a private daemon */
    unsigned timeout_ms;       /* the longest wait for any one reply; default 120,000 */
    size_t layout_cache_bytes; /* default 128 MiB */
    size_t chunk_cache_bytes;  /* for decoded chunks that were read in part; default 32 MiB */
    unsigned max_threads;      /* for one large read; default: the processors that it may use */
    uint64_t reserved[14];
} h5c_options;

/* Connects to the daemon. `options` may be NULL. On failure, `*client` is NULL. */
H5C_API int h5c_connect(h5c_client **client, const h5c_options *options);
/* Frees the client, which no other thread may be using. Results stay valid. Takes NULL. */
H5C_API void h5c_disconnect(h5c_client *client);

enum h5c_flag {
    H5C_SERVED = 1, /* have libhdf5 read it in the daemon, even if it could be read directly */
};

typedef struct h5c_request {
    const char *file;
    const char *dataset;
    h5c_type type;  /* converts as libhdf5 does; default: the stored type, in native byte order */
    unsigned flags; /* of enum h5c_flag */

    /* The selection, by default everything. With one, `rank` must be the dataset's. */
    int rank;
    const uint64_t *start;  /* default: zeros */
    const uint64_t *count;  /* default: up to the end of each axis */
    const uint64_t *stride; /* default: ones */
    const uint64_t *points; /* instead of those three: `n_points` rows of `rank` coordinates */
    size_t n_points;

    /*
     * Where the elements go, in row-major order. If NULL, a successful read sets both fields to a
     * new buffer, for h5c_release to free. After a failure, the content is unspecified.
     */
    void *buffer;
    size_t buffer_size;

    /* The result. With H5C_ERR_BUFFER, size, shape and type say what would have come. */
    int status;
    const char *message; /* as h5c_last_error, and as short-lived; "" on success */
    size_t size;         /* in bytes */
    bool served;         /* libhdf5 read at least part of it in the daemon */
    h5c_type result_type;
    const h5c_datatype *datatype;
    int result_rank; /* the dataset's, or 1 for points */
    uint64_t result_shape[H5C_MAX_RANK];

    void *internal[3]; /* what h5c_release frees */
    uint64_t reserved[16];
} h5c_request;

/* Reads, and returns `request->status`. It blocks on the file system and, at first, the daemon. */
H5C_API int h5c_read(h5c_client *client, h5c_request *request);
/* Reads them all, each with its own status. Returns H5C_OK, or the first failure's status. */
H5C_API int h5c_read_many(h5c_client *client, h5c_request *requests, size_t n_requests);
/* Frees all that reads have allocated for this request, which can then be used again. */
H5C_API void h5c_release(h5c_request *request);

typedef struct h5c_info {
    const h5c_datatype *datatype;
    bool is_null; /* it has no shape and no elements */
    int rank;
    uint64_t shape[H5C_MAX_RANK];
    uint64_t max_shape[H5C_MAX_RANK]; /* UINT64_MAX: unlimited */
    h5c_storage storage;
    uint64_t chunk_shape[H5C_MAX_RANK];
    size_t n_filters;
    const h5c_filter *filters;
    const char *served_because; /* NULL if it reads directly */
} h5c_info;

/* Describes a dataset. Free `*info` with h5c_info_free, which takes NULL. */
H5C_API int h5c_describe(h5c_client *client, const char *file, const char *name, h5c_info **info);
H5C_API void h5c_info_free(h5c_info *info);

/* A few static words for a status. */
H5C_API const char *h5c_strerror(int status);
/*
 * Names the file, the dataset and the cause of this thread's last failed call (for h5c_read_many,
 * of its first failure). It lasts until the thread next calls a function that returns a status.
 * Control characters in it are escaped, so it is safe to print.
 */
H5C_API const char *h5c_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
