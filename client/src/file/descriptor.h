/*
 * The descriptors of recently read files, for the whole process: at most a quarter of its limit,
 * closed when idle, when their file is deleted, and at fork.
 *
 * These descriptors live among the program's own, which has three consequences:
 * - Programs close descriptors that they do not own, and the number then comes to mean another
 *   file. So each that outlasts a call is tagged with a unique file offset, which pread never
 * moves.
 * - Closing any descriptor of a file drops the process's fcntl locks on it. So while the program
 *   may have such a lock, ours stays open as a *lock keeper*, which later opens reuse.
 * - Low numbers are the program's: the first three for its streams, and up to 1,023 for select.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "client/src/base/client.h"

struct descriptor {
    int fd;
    off_t tag;
    uint64_t device, inode, mount; /* the opener sets these and `is_remote` */
    bool is_remote;
    bool is_segment; /* shared memory, which always looks like a deleted file */
    bool is_no_link; /* the last name in its path is known not to be a symbolic link */
    bool is_brief;   /* not tagged yet: meanwhile its inode tells that it is still ours */
    bool is_proven;  /* it has just shown its file's stamp, and its use is ending */
    bool is_locked;  /* by flock: close it at its release, and keep it from daemons */
    atomic_uint
        n_lent;       /* copies, sent while it was locked, that a daemon may not have closed yet */
    unsigned n_forks; /* see forks_so_far */
    bool is_shared;   /* has been cached, so other threads may know its number */
    bool is_lockable; /* a lock keeper that no daemon has had, so flock is safe */
    size_t users;
    struct descriptor **home; /* the pointer that caches it, if any */
    TAILQ_ENTRY(descriptor) in_age;
    unsigned last_used;         /* in rounds of the janitor */
    _Atomic(const char *) view; /* a mapping of the file, made on demand */
    size_t view_size;
    _Atomic uint64_t n_scattered; /* counts the reads that a view would have saved */
};

/* Opens a file for the caller's use, or reuses its lock keeper. Returns a status. */
int descriptor_open(const h5c_client *client, const char *path, struct descriptor **descriptor);
/* As descriptor_open, for a file that may well be used by this call alone. */
int descriptor_open_briefly(const h5c_client *client, const char *path,
                            struct descriptor **descriptor);
/* Tags a brief descriptor. False if that fails. */
bool descriptor_make_lasting(struct descriptor *descriptor);
/* As descriptor_open, but never reuses a lock keeper. */
int descriptor_open_anew(const h5c_client *client, const char *path,
                         struct descriptor **descriptor);
/* Opens a file as libhdf5 would. With no tag, it always counts as intact, and is really closed. */
int descriptor_open_untagged(const h5c_client *client, const char *path, bool will_lock,
                             struct descriptor **descriptor, bool *is_link);
/* Wraps an open `fd`, with no tag. NULL if memory ran out. */
struct descriptor *descriptor_adopt(int fd);
/* If the program may have an fcntl lock, makes the descriptor a lock keeper at its release. */
void descriptor_spare_locks(struct descriptor *descriptor);
/* Closes libhdf5's `fd`, or makes it a lock keeper if the file needs one and has none. */
int fd_close_sparing_locks(int fd);
/* Caches the descriptor at `*home`, if none is there and that pays. Its number may change. */
void descriptor_keep(struct descriptor *descriptor, struct descriptor **home);
/* Caches shared memory and a mapping of it at `*home`, takes over both, and starts a use. */
struct descriptor *descriptor_keep_segment(int *fd, void *view, size_t view_size,
                                           struct descriptor **home);
/* Starts a use of the descriptor at `*home`. NULL if none is cached there. */
struct descriptor *descriptor_use(struct descriptor **home);
/* Frees a new descriptor and returns its open fd; or -1 if closing might drop fcntl locks. */
int descriptor_surrender(struct descriptor **descriptor);
/* Ends a use. Takes NULL. */
void descriptor_release(struct descriptor *descriptor);
/* Empties `*home`. The caller holds the library's lock. */
void descriptor_drop_locked(struct descriptor **home);

bool descriptor_is_intact(const struct descriptor *descriptor);
/* True only if a cached descriptor keeps that device number from passing to another mount. */
bool descriptors_hold_device(uint64_t device);
/* Moves a new `fd` above the standard streams' numbers, and returns its number or -1. */
int fd_clear_of_streams(int fd);
/*
 * The file's `size` bytes as memory, or NULL if they cannot be mapped. Only the kernel may touch
 * the bytes: after a truncation, our own loads would raise SIGBUS.
 */
const char *descriptor_view(struct descriptor *descriptor, uint64_t size);

size_t descriptors_count_cached(void);
/* How many descriptors the library may cache. */
size_t descriptor_budget(void);
/* Closes unused descriptors if `error` says that none is left. False if none was closed. */
bool descriptors_make_room(int error);
/* Grows the descriptor table now: with a second thread, each growth stalls for milliseconds. */
void descriptors_prepare_for_threads(void);
/* If this has moved since a file was opened, another process may share its flock. */
unsigned forks_so_far(void);
void descriptors_before_fork(void);
void descriptors_after_fork(void);
