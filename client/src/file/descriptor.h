/*
 * The descriptors of recently read files, for the whole process: at most a quarter of its limit,
 * closed when idle, when their file is deleted, and at fork.
 *
 * They live among the program's own, which has three consequences:
 * - Programs close descriptors that they do not own, and the number then comes to mean another
 *   file. So each of ours is marked by its file offset, which pread never moves.
 * - Closing any descriptor of a file drops the process's fcntl locks on it. So one is parked, and
 *   used for later opens, for as long as the program may have such a lock.
 * - Low numbers are the program's: the first three for its streams, and up to 1,023 for select.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "client/src/base/client.h"

struct descriptor {
    int fd;
    off_t tag;
    uint64_t device, inode, mount; /* the opener sets these four, once it knows */
    bool is_remote;
    bool is_locked; /* by flock, so it must close when it is let go, and never reach a daemon */
    _Atomic pid_t lender; /* of a locked one that had to reach a daemon all the same */
    bool is_shared;       /* it has been cached, so other threads may know its number */
    bool is_lockable;     /* it is parked, and no daemon has had it, so it may be locked again */
    size_t users;
    struct descriptor **home; /* the pointer that caches it, if any */
    TAILQ_ENTRY(descriptor) in_age;
    unsigned last_used;         /* in rounds of the janitor */
    _Atomic(const char *) view; /* a mapping of the file, made on demand */
    size_t view_size;
    _Atomic uint64_t n_scattered; /* reads that a view could have saved */
};

/* Opens a file for the caller's use. Returns a status. */
int descriptor_open(const h5c_client *client, const char *path, struct descriptor **descriptor);
/* The same, but never one that was parked. */
int descriptor_open_anew(const h5c_client *client, const char *path,
                         struct descriptor **descriptor);
/* The same as libhdf5 would: it counts as intact whatever the program does, and is never parked. */
int descriptor_open_untagged(const h5c_client *client, const char *path, bool will_lock,
                             struct descriptor **descriptor, bool *is_link);
/* The same for one that is open already. NULL if memory ran out. */
struct descriptor *descriptor_adopt(int fd);
/* Has any kind be parked when it is released, and not closed, if the program may have a lock. */
void descriptor_spare_locks(struct descriptor *descriptor);
/* Closes another's descriptor, or else parks it, unless its file has one parked already. */
int fd_close_sparing_locks(int fd);
/* Caches it at `*home` for later reads, unless one is there. Its number may change. */
void descriptor_keep(struct descriptor *descriptor, struct descriptor **home, bool known_intact);
/* Starts to use the one at `*home`; NULL if it has been closed. */
struct descriptor *descriptor_use(struct descriptor **home);
/* Gives up a new one's number for others to close, or -1 if that would drop the program's locks. */
int descriptor_surrender(struct descriptor **descriptor);
/* Ends a use. Takes NULL. */
void descriptor_release(struct descriptor *descriptor);
/* Empties `*home`. The caller holds the library's lock. */
void descriptor_drop_locked(struct descriptor **home);

bool descriptor_is_intact(const struct descriptor *descriptor);
/* True only if a cached one keeps that device's number from passing to another file system. */
bool descriptors_hold_device(uint64_t device);
/* Returns the number that a new descriptor has once it is off the standard streams', or -1. */
int fd_clear_of_streams(int fd);
/*
 * The file's `size` bytes as memory, or NULL if that is not to be had. Only the kernel may touch
 * them: after a truncation, they raise SIGBUS.
 */
const char *descriptor_view(struct descriptor *descriptor, uint64_t size);

size_t descriptors_count_cached(void);
/* How many the library allows itself. */
size_t descriptor_budget(void);
/* Closes unused ones after `error` said that the process has run out. False if that cannot help. */
bool descriptors_make_room(int error);
/* Grows the descriptor table. With a second thread, each growth would stall for milliseconds. */
void descriptors_prepare_for_threads(void);
void descriptors_after_fork(void);
