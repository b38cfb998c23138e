/*
 * A pin holds one version of one file by its descriptor, whatever becomes of the path.
 *
 * A rename, a chmod or a new link moves only the ctime, and so does a rewrite that restores the
 * mtime. The pin takes the new stamp, and all is learnt anew under that. So old layouts never meet
 * new bytes. Once the size or the mtime has moved, the version is lost.
 */
#pragma once

#include "client/src/file/descriptor.h"
#include "proto/model/stamp.h"

struct h5c_file {
    struct node node; /* pins belong to the process, not to a client */
    const char *path; /* made absolute when it was opened */
    char descriptor_path[sizeof "/proc/self/fd/2147483647"];
    char *link_target; /* set if the pin is held and its path was a symbolic link */
    unsigned traits;
    bool has_shared_lock;      /* for certain, unlike the descriptor's `is_locked` */
    bool is_held;              /* see open_files.h */
    atomic_bool is_hdf5;       /* found by this pin, or by an earlier pin of the version */
    _Atomic int64_t proven_at; /* the time of its last proof, or 0; only with a max_age */
    bool has_details;          /* as in struct file, when the pin was made */

    /* Under the library's lock. */
    struct descriptor *descriptor; /* NULL once the pin is closed */
    struct node *file;             /* a reference to its struct file, which spares a search */
    struct stamp stamp;
    bool has_moved, is_rewritten;
    struct table sources, datasets; /* its held sources, by mapping and by virtual dataset */

    char name[];
};

/* Takes over a use of the descriptor, unless memory runs out. The caller ends with pin_close. */
struct h5c_file *pin_new(const char *path, struct descriptor *descriptor);
/* Lets calls find the pin by its name. */
int pin_publish(struct h5c_file *pin, const struct file_status *status, unsigned traits);
void pin_close(struct h5c_file *pin);
/* As pin_close, but keeps the program's fcntl locks, since the program has closed nothing. */
void pin_give_up(struct h5c_file *pin);
void pins_after_fork(void);

static inline bool is_inode_of(const struct file_status *status, const struct stamp *stamp)
{
    return status->stamp.inode == stamp->inode && status->stamp.device == stamp->device;
}

/* libhdf5 asks a file server nothing about a file that it has open, and nor does a held file. */
static inline enum stat_freshness pin_freshness(const struct h5c_file *pin)
{
    return pin->is_held ? STAT_CACHED : exact_freshness(pin->traits);
}

#define FAIL_REWRITTEN() FAIL(H5C_ERR_REWRITTEN, "the file has been changed since it was opened")

/* The state of a pin at the start of one use. */
struct pin_use {
    struct h5c_file *pin;          /* a reference */
    struct descriptor *descriptor; /* a use */
    struct stamp stamp;
    bool has_moved;
    struct node *file; /* NULL, or a reference that has been taken from the pin */
};

/* A new reference to the pin of that name, or NULL. */
struct h5c_file *pin_find(const char *name);
/* Starts a use, which has its own reference. Fails if the pin is NULL, closed or rewritten. */
int pin_use(struct h5c_file *pin, struct pin_use *use);
/* Takes over the reference to `file`, and keeps it for the next use unless the pin is closed. */
void pin_keep_file(struct h5c_file *pin, struct node *file);
/* Whether the descriptor still shows that stamp. If not, the next use gets a new stamp or fails. */
bool pin_shows(struct h5c_file *pin, const struct descriptor *descriptor,
               const struct stamp *stamp);
/* A path that leads to the pinned file now, even after a rename or a deletion. */
const char *pin_path(const struct h5c_file *pin, const struct stamp *stamp);
