/*
 * What the patch of h5py, the xarray engine and the connector need to have a file open in
 * libhdf5's stead, and to hand it over later. It is not installed, and may change with any release.
 *
 * A held file is a pin, whose name every call takes. A call fails at once for whatever is in doubt:
 * a writer, external storage, and virtual sources that are missing, unlimited or nested.
 */
#pragma once

#include <limits.h>

#include "h5cclient.h"

/* Called from within libhdf5, which is opening a held file by itself. A handover is in time. */
typedef void held_file_notice(const uint64_t identity[2], bool writes);

/*
 * Watches the opens and closes of a libhdf5, given by a handle for dlsym, so that it cannot write
 * to a held file. It calls nothing of libhdf5's. `notice` may be NULL.
 */
int tools_watch(void *library, held_file_notice *notice);
/* Has a watched one make a file in memory. It fails unless its usual way is one that we can see. */
int tools_try_watched(void *library, bool *locks);

/*
 * `is_in_doubt`: libhdf5 has it open for reading, or it is held already by another path. With the
 * name of a file that is held or lent, it only adds a holder.
 */
int tools_hold(h5c_client *client, const char *path, bool locks, h5c_file **file,
               bool *is_in_doubt);
bool tools_is_pinned(const char *name);
/* Fails unless it is an HDF5 file that has one version. It may wait for a worker. */
int tools_check_held(h5c_client *client, h5c_file *file);
/* Both take NULL. The second is for an open that the program has not seen, and keeps its locks. */
void tools_release(h5c_file *file);
void tools_give_up(h5c_file *file);
/* Whether it has one holder, and libhdf5 does not have it open. */
bool tools_is_held_alone(const h5c_file *file);
/* Whether it is, and another thread is in a call on it. */
bool tools_is_busy_alone(const h5c_file *file);
/* Absolute, and as it was when the file was opened. */
const char *tools_held_path(const h5c_file *file);
/* One that leads to the very file now, whatever has been written to it. */
const char *tools_present_path(const h5c_file *file);

/*
 * Between these two, libhdf5 gets this file for the first that it opens in this thread. With
 * `only`, it gets it for that path, and finds no other file. The first gives H5C_ERR_REWRITTEN if
 * the file cannot be what the program has been reading.
 */
int tools_begin_loan(h5c_file *file, const char *only);
void tools_end_loan(void);

/*
 * Takes over the hold on a source that a virtual dataset has read from, and tells its mapping and
 * the path under which it was found. NULL if there is no more.
 */
h5c_file *tools_take_source(h5c_file *file, uint64_t dataset_address, uint64_t *mapping_index,
                            char path[PATH_MAX]);

/* What a watched libhdf5 has under a descriptor. */
struct watched_open {
    uint64_t serial; /* no other open has it; 0 if there is none */
    uint64_t size;
};

struct watched_open tools_watched_open(int fd);
/* A pin on that very descriptor, which lasts until libhdf5 closes it. NULL if the file has changed.
 */
h5c_file *tools_pin_watched(h5c_client *client, int fd, const char *path);
