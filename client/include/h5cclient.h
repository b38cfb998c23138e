/*
 * libh5cclient: reads HDF5 datasets through h5cached, without opening them with libhdf5.
 *
 * A read returns what a fresh libhdf5 open would return at that moment, or an error. Any number of
 * threads may share a client, and the child of a fork may go on using it. The library never exits,
 * prints or installs a signal handler, and never waits for the daemon without a deadline. A call
 * is a cancellation point only as it begins.
 *
 * Functions that return int return H5C_OK or a negative H5C_ERR_ code from <h5ctypes.h>.
 * Start every struct from zeros (= H5C_INIT, or a designated initializer): zero is each field's
 * default, and later releases give meaning to the reserved ones.
 */
#ifndef H5CCLIENT_H
#define H5CCLIENT_H

#include "h5ctypes.h"

/* Initializes a struct to all zeros, with no warning in C or C++. */
/* clang-format off */
#ifdef __cplusplus
#define H5C_INIT {}
extern "C" {
#else
#define H5C_INIT {0}
#endif
/* clang-format on */

#define H5C_API __attribute__((visibility("default")))

typedef struct h5c_client h5c_client;

typedef struct h5c_options {
    /* Default: $H5C_SOCKET, else the system's daemon, else a private one, started if need be. */
    const char *socket;
    /* The h5cached to start. Default: $H5C_DAEMON, else this installation's, else PATH's. */
    const char *daemon_program;
    bool no_start;             /* never start a private daemon */
    unsigned timeout_ms;       /* the longest wait for any one reply; default 120,000 */
    size_t layout_cache_bytes; /* default 128 MiB */
    size_t chunk_cache_bytes;  /* this process's own decoded chunks; default 32 MiB */
    unsigned max_threads; /* for one read; default: the usable CPUs, up to 16 or $H5C_THREADS */
    /*
     * Called on the calling thread, some 30 times a second while a call works or waits. If the
     * callback returns true, the call fails with H5C_ERR_INTERRUPTED. The callback may itself call
     * the library; the messages of those inner calls last until it returns.
     */
    bool (*interrupted)(void *context);
    void *interrupted_context;
    /* Your promise that a file does not change for this long after a read has checked it, so that
     * later reads can skip the check. Default: $H5C_MAX_AGE, which is in seconds, else 0. */
    uint64_t max_age_ms;
    uint64_t reserved[11];
} h5c_options;

/* Connects to the daemon. `options` may be NULL. On failure, `*client` is NULL. */
H5C_API int h5c_connect(h5c_client **client, const h5c_options *options);
/* Frees the client, which no other thread may be using. Results stay valid. Accepts NULL. */
H5C_API void h5c_disconnect(h5c_client *client);

/* A handle on one version of one file, like a file id in libhdf5. */
typedef struct h5c_file h5c_file;

enum h5c_open_flag {
    H5C_LOCK = 1, /* keep writers out as libhdf5 does, unless HDF5_USE_FILE_LOCKING is FALSE */
};

/*
 * Pins the version that is at `path` now, and holds a descriptor for it. The handle survives a
 * rename, an unlink, a chmod and a chdir. Once the file's size or mtime has changed, calls fail
 * with H5C_ERR_REWRITTEN. On failure, `*file` is NULL.
 */
H5C_API int h5c_open(h5c_client *client, const char *path, unsigned flags, h5c_file **file);
/* A name to pass in place of a path, with any client of this process, until h5c_close. */
H5C_API const char *h5c_file_name(const h5c_file *file);
/* The file's device and inode, which are also the first two numbers of h5c_info's `identity`. */
H5C_API void h5c_file_identity(const h5c_file *file, uint64_t identity[2]);
/* Sets a path by which other code can open this same file now. Valid until h5c_close. */
H5C_API int h5c_file_path(const h5c_file *file, const char **path);
/* Accepts NULL. Calls that other threads have begun with the file's name finish safely. */
H5C_API void h5c_close(h5c_file *file);

enum h5c_flag {
    H5C_SERVED = 1, /* read through libhdf5 in the daemon, even if a direct read is possible */
    H5C_FILL_MISSING = 2, /* give fill values for a missing, unreadable or short virtual source */
    H5C_STORED_ORDER = 4, /* keep the file's byte order, unless `type` is set */
    H5C_ZERO_PADDED = 8,  /* replace the padding of fixed strings with NULs */
    H5C_PACKED = 16,      /* leave no gaps between the chosen `fields` */
    /* Read the chunk whose first element is `start`, as stored. An unwritten chunk has size 0. */
    H5C_RAW_CHUNK = 32,
    /* Skip the search of the whole file for the paths of references. A reference's `path` may then
     * be an address name, which any call accepts for as long as the file stays unchanged. */
    H5C_REFS_BY_ADDRESS = 64,
};

typedef enum h5c_subscript_kind {
    H5C_SLICE,      /* start:stop:step, clamped to the axis. Each can be H5C_OMITTED */
    H5C_INDEX,      /* `start` alone. The result lacks this axis */
    H5C_INDEX_LIST, /* `indices`; at most one subscript may be a list */
    H5C_ELLIPSIS,   /* all the axes that are not named */
} h5c_subscript_kind;

#define H5C_OMITTED INT64_MIN

/* As in NumPy: negative indices count from the end, and a negative step goes backwards. */
typedef struct h5c_subscript {
    h5c_subscript_kind kind;
    int64_t start, stop, step;
    const int64_t *indices;
    size_t n_indices;
} h5c_subscript;

typedef struct h5c_request {
    const char *file;
    const char *dataset;
    const char *attribute; /* read this attribute of `dataset`, which may then be any object */
    h5c_type type;  /* to convert numbers to; default: the stored type, in native byte order */
    unsigned flags; /* of enum h5c_flag */
    /* Only these members of a compound, laid out as a C struct that has them in this order. */
    const char *const *fields;
    size_t n_fields;

    /* The selection, by default everything. If one is given, `rank` must be the dataset's. */
    int rank;
    const uint64_t *start;  /* default: zeros */
    const uint64_t *count;  /* default: up to the end of each axis */
    const uint64_t *stride; /* default: ones */
    const uint64_t *points; /* instead of those three: `n_points` rows of `rank` coordinates */
    size_t n_points;
    /* Replaces start, count and stride on `index_axis`. Indices may be unsorted or repeated. */
    const uint64_t *indices;
    size_t n_indices;
    int index_axis;
    /* Replaces `rank` and the selection above. Applied to the shape of the version being read. */
    const h5c_subscript *subscripts;
    size_t n_subscripts;

    /*
     * Where the elements go, in row-major order. If `buffer` is NULL, a successful read allocates
     * one and sets both fields; h5c_release frees it. To keep that buffer, set `buffer` to NULL
     * before the next read or release, and free() it yourself. After a failure, the content is
     * unspecified.
     */
    void *buffer;
    size_t buffer_size;

    /* The result. With H5C_ERR_BUFFER, the size, shape and type are still filled in. */
    int status;
    const char *message;      /* as h5c_last_error, and as short-lived; "" on success */
    size_t size;              /* in bytes */
    bool served;              /* libhdf5 read at least part of it in the daemon */
    uint32_t skipped_filters; /* of a raw chunk: bit i says that filter i was not applied */
    h5c_type result_type;
    /* `datatype`, and what elements point to, last until the request is released or read again. */
    const h5c_datatype *datatype;
    bool is_null;    /* the dataset has no shape and no elements */
    int result_rank; /* the dataset's, less one for each H5C_INDEX; 1 for points */
    uint64_t result_shape[H5C_MAX_RANK];

    void *internal[3]; /* what h5c_release frees */
    uint64_t reserved[16];
} h5c_request;

/* Reads, and returns `request->status`. Blocks on the file system and, if cold, the daemon. */
H5C_API int h5c_read(h5c_client *client, h5c_request *request);
/* Reads all the requests, each with its own status, much faster than one by one. Their buffers must
 * not overlap. Returns H5C_OK, or the first failure's status. */
H5C_API int h5c_read_many(h5c_client *client, h5c_request *requests, size_t n_requests);
/*
 * Announces files that you will read soon, in that order, and returns at once. A thread of the
 * library opens each file and learns the layout of `datasets[i]`. If that or `datasets` is NULL, it
 * learns every layout of a small file. Failures are left for the reads to report.
 */
H5C_API int h5c_prefetch(h5c_client *client, const char *const *files, const char *const *datasets,
                         size_t n_files);
/*
 * Frees all that reads have allocated for this request, except a `buffer` that you have taken. The
 * request can then be used again. Reading plain numbers into your own buffer allocates nothing.
 */
H5C_API void h5c_release(h5c_request *request);

/* Only the library creates an h5c_view. */
typedef struct h5c_view {
    const void *data; /* as the file has it: in its byte order, and not always aligned */
    size_t size;
    const h5c_datatype *datatype;
    int rank;
    uint64_t shape[H5C_MAX_RANK];
} h5c_view;

#define H5C_ALL_ROWS UINT64_MAX

/*
 * Maps rows of a contiguous dataset, read-only and with no copy. Unlike a read, a view shows later
 * writes to the file, and touching it after the file was truncated raises SIGBUS. A view lasts
 * until h5c_unmap, even past h5c_disconnect. h5c_unmap accepts NULL.
 */
H5C_API int h5c_map(h5c_client *client, const char *file, const char *dataset, uint64_t first_row,
                    uint64_t n_rows, h5c_view **view);
/* Whether the path still names the version that was mapped. Ask after using the data. */
H5C_API bool h5c_view_is_current(const h5c_view *view);
H5C_API void h5c_unmap(h5c_view *view);

/* Only the library creates an h5c_info. */
typedef struct h5c_info {
    h5c_kind kind;
    const char *file, *name; /* where the object is, after any external links */
    uint64_t identity[3];    /* the same for every name of one object */
    uint64_t n_links;        /* of a group */

    const h5c_datatype *datatype; /* as stored; NULL for a group */
    bool is_null;                 /* the dataset has no shape and no elements */
    int rank;
    uint64_t shape[H5C_MAX_RANK];
    uint64_t max_shape[H5C_MAX_RANK]; /* UINT64_MAX: unlimited */
    const void *fill_value;           /* one element of `datatype` */
    h5c_storage storage;
    uint64_t chunk_shape[H5C_MAX_RANK];
    size_t n_filters;
    const h5c_filter *filters;
    size_t n_sources;           /* virtual mappings, or stretches of external files */
    const char *served_because; /* NULL if reads are direct, or depend on virtual sources */
} h5c_info;

/* Describes an object, following links. Free `*info` with h5c_info_free, which accepts NULL. */
H5C_API int h5c_describe(h5c_client *client, const char *file, const char *name, h5c_info **info);
H5C_API int h5c_describe_attribute(h5c_client *client, const char *file, const char *name,
                                   const char *attribute, h5c_info **info);
H5C_API void h5c_info_free(h5c_info *info);
/* Finds the path that a reference to this object would report, within the object's own file: "" if
 * there is none. The first call for a file searches all of it. Pass `*path` to free(). */
H5C_API int h5c_find_path(h5c_client *client, const char *file, const char *name, char **path);

typedef struct h5c_listing h5c_listing;

/* Starts to list a group's links, or an object's attributes. A listing holds one page at a time. */
H5C_API int h5c_list(h5c_client *client, const char *file, const char *name, h5c_order order,
                     h5c_listing **listing);
/* Sets `*entry` to the next entry, valid until the next call, or to NULL at the end. All entries
 * come from one version of the file: H5C_ERR_CHANGED if it changes before the last page. */
H5C_API int h5c_list_next(h5c_listing *listing, const h5c_entry **entry);
/* Sets `*entry` to the entry of this name, or NULL. Needs H5C_BY_NAME, and lists no large group. */
H5C_API int h5c_list_find(h5c_listing *listing, const char *name, const h5c_entry **entry);
/* Accepts NULL. */
H5C_API void h5c_listing_free(h5c_listing *listing);

/* A short static description of a status. */
H5C_API const char *h5c_strerror(int status);
/*
 * Names the file, the dataset and the cause of this thread's last failed call (for h5c_read_many,
 * of its first failure). The text lasts until the thread next calls a function that returns a
 * status. Its control characters are escaped, so it is safe to print.
 */
H5C_API const char *h5c_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
