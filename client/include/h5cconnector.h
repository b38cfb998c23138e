/*
 * What the VOL connector needs of the library beyond <h5cclient.h>: to learn about a pinned file,
 * mostly without waiting for a worker. It is not installed, and may change with any release.
 */
#pragma once

#include "h5cclient.h"
#include "proto/rpc/counters.h"
#include "proto/rpc/message.h"
#include "proto/rpc/question.h"

/* Flags of a request, beside those of enum h5c_flag. TOOLS_AS_IN_LIBHDF5 is never served. */
enum {
    TOOLS_AS_IN_LIBHDF5 = 1 << 20,     /* strings may be NULL, and references are addresses */
    TOOLS_ONLY_WRITTEN = 1 << 21,      /* the read fails where it would give fill values */
    TOOLS_AFTER_NATIVE_OPEN = 1 << 22, /* the read counts as a miss */
};

/* A read with TOOLS_AS_IN_LIBHDF5 fails for a filter that the program lacks, as libhdf5's would. */
void tools_check_filters(h5c_client *client, bool (*program_has_filter)(unsigned id));

/*
 * Answers a Describe, a Details, or a List in a native order, whose name has no leading slash. It
 * sets `*answer` to a const struct layout, details or listing, for tools_drop, or to
 * NULL. With no question, it only checks that the daemon has details of the file as a whole.
 *
 * Returns STATUS_UNKNOWN if the answer is not cached and the mode does not wait for a worker, and
 * H5C_ERR_BUSY if nothing about the file can be cached yet.
 */
int tools_look_up(h5c_client *client, const h5c_file *file, const struct question *question,
                  enum ask_mode mode, const void **answer);
/*
 * Caches a chunked dataset's layout and all of its chunks, which fit one page, as if the daemon had
 * told them. Fails for a file that has changed lately.
 */
int tools_teach(h5c_client *client, h5c_file *file, const char *name, const struct layout *layout,
                const struct chunk_address *chunks, size_t n_chunks);
/* Releases an answer. Takes NULL. */
void tools_drop(const void *answer);

/*
 * Saves up these walks, if there are any, for the file that is open as `fd` at an absolute path.
 * Unless the mode is ASK_NOTHING, it then sends all that are saved up; those about a file on a
 * server go as it is closed. Only the daemon keeps what they learn. STATUS_AGAIN if they were
 * dropped for lack of room in the socket.
 */
int tools_learn(h5c_client *client, const char *path, int fd, const struct question *walks,
                size_t n_walks, enum ask_mode mode);

struct attribute_values {
    struct layout layout;
    uint64_t n_elements;
    const char *elements; /* as in libhdf5's memory */
};

/* Unpacks an entry's `details->layout`, for tools_drop. NULL if it is empty, or on failure. */
const struct attribute_values *tools_attribute_values(struct bytes encoded);

/* Adds to one of this client's counters, and returns what it was before. */
uint64_t tools_count(h5c_client *client, enum reader_counter counter, uint64_t amount);
