/*
 * What the patch of h5py, the xarray engine and the connector need to hold a file that the program
 * believes libhdf5 to have open. This header is not installed, and may change with any release.
 *
 * A held file is a pin, whose name every call takes. A call fails at once wherever libhdf5 might do
 * otherwise: for a writer, external storage, and missing, unlimited or nested virtual sources.
 */
#pragma once

#include <limits.h>

#include "h5cclient.h"

/* Called from within libhdf5 as it opens a held file, early enough to hand that file over. */
typedef void held_file_notice(const uint64_t identity[2], bool writes);

/*
 * Intercepts the opens and closes of a libhdf5, given by a handle for dlsym, so that it cannot
 * write to a held file. `notice` and `locks` may be NULL. Only with `locks` is libhdf5 called: it
 * makes a file in memory, which shows whether the interception works and whether libhdf5 locks its
 * files.
 */
int tools_watch(void *library, held_file_notice *notice, bool *locks);

enum hold_flag {
    HOLD_LOCK = 1,  /* take libhdf5's shared lock */
    HOLD_CHECK = 2, /* fail unless the file is HDF5 and has no writer; this may wait for a worker */
};

/*
 * Holds the file at `path`, or adds a holder if `path` is a held file's name. `is_in_doubt` is set
 * if libhdf5 has the file open for reading, or if the file is already held by another path.
 */
int tools_hold(h5c_client *client, const char *path, unsigned flags, h5c_file **file,
               bool *is_in_doubt);
/* Takes NULL. Set `keeps_locks` if the program never saw the open, and expects its fcntl locks. */
void tools_release(h5c_file *file, bool keeps_locks);

struct held_state {
    const char *path; /* absolute, and as it was when the file was opened */
    int fd;
    bool is_alone; /* the file has one holder, and libhdf5 does not have it open */
    bool is_busy;  /* a call on the file is under way */
};

struct held_state tools_held_state(const h5c_file *file);
/* A path that leads to the held file now, even after a rename or a deletion. */
const char *tools_present_path(const h5c_file *file);

/*
 * Until this is called with NULL, the first file that libhdf5 opens in this thread gets the held
 * file's descriptor. With `only`, that path gets it, and libhdf5 finds no other file. Returns
 * H5C_ERR_REWRITTEN if the file can no longer be what the program has been reading.
 */
int tools_lend(h5c_file *file, const char *only);

/*
 * Takes over the hold on one source that a virtual dataset has read from, and tells its mapping and
 * the path under which it was found. NULL if the dataset has no source left.
 */
h5c_file *tools_take_source(h5c_file *file, uint64_t dataset_address, uint64_t *mapping_index,
                            char path[PATH_MAX]);

/* What a watched libhdf5 has open under a descriptor. */
struct watched_open {
    uint64_t serial; /* unique to this open; 0 if libhdf5 has nothing under the descriptor */
    bool is_locked;
    h5c_file *pin; /* on the same descriptor, until libhdf5 closes it; or NULL */
};

/* Given a client and the file's path, this also makes the pin, unless the file has changed. */
struct watched_open tools_watched_open(int fd, h5c_client *client, const char *path);
/* The serial of the last open. Serials rise. */
uint64_t tools_last_serial(void);
