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
    struct node node; /* of the process, not of a client */
    const char *path; /* made absolute when it was opened */
    char descriptor_path[sizeof "/proc/self/fd/2147483647"];
    char *link_target; /* if it is held, and its path was a symbolic link */
    unsigned traits;
    bool has_shared_lock; /* for certain, unlike the descriptor's `is_locked` */
    bool is_held;         /* in libhdf5's stead: see open_files.h */
    atomic_bool is_hdf5;  /* as this pin or an earlier one of this version has found */
    bool has_details;     /* as an earlier one has found */

    /* Under the library's lock. */
    struct descriptor *descriptor; /* NULL once it is closed */
    struct node
        *file; /* a reference to its struct file, which spares a search or new system calls */
    struct stamp stamp;
    bool has_moved, is_rewritten;
    struct table sources, datasets; /* its held sources, by mapping and by virtual dataset */

    char name[];
};

/* The caller holds a reference until pin_close. It takes a use of the descriptor, unless memory
 * runs out. */
struct h5c_file *pin_new(const char *path, struct descriptor *descriptor);
/* Lets calls find it by its name. */
int pin_publish(struct h5c_file *pin, const struct file_status *status, unsigned traits);
void pin_close(struct h5c_file *pin);
/* The same where the program has closed nothing, so that its fcntl locks on the file must stay. */
void pin_give_up(struct h5c_file *pin);
void pins_after_fork(void);

#define FAIL_REWRITTEN() FAIL(H5C_ERR_REWRITTEN, "the file has been changed since it was opened")

/* What one use of a pin goes by. */
struct pin_use {
    struct h5c_file *pin;          /* a reference */
    struct descriptor *descriptor; /* a use */
    struct stamp stamp;
    bool has_moved;
    struct node *file; /* NULL, or the pin's own reference, which it no longer has */
};

/* NULL, or a reference. */
struct h5c_file *pin_find(const char *name);
/* Takes NULL for one that has been closed, and adds a reference of its own. */
int pin_use(struct h5c_file *pin, struct pin_use *use);
/* Takes the reference, and keeps it in place of any other unless the pin is closed. */
void pin_keep_file(struct h5c_file *pin, struct node *file);
/* Whether the descriptor still shows that stamp. If not, the next use has a new one, or fails. */
bool pin_shows(struct h5c_file *pin, const struct descriptor *descriptor,
               const struct stamp *stamp);
/* A path that leads to the very file now. */
const char *pin_path(const struct h5c_file *pin, const struct stamp *stamp);
