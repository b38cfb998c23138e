/* Finds writers' locks without taking one: even a brief one can fail a writer. */
#ifndef WORKER_LOCKS_H
#define WORKER_LOCKS_H

#include "proto/model/stamp.h"

void locks_init(void);

/*
 * Whether a writer holds a lock that it took before the file's last change. One that has locked the
 * file and not yet written leaves it whole. libhdf5 heeds only flock, so other kinds count only if
 * the file `is_marked`.
 */
bool locks_find_writer(int fd, const struct claim *claim, bool is_marked);
/* False where a lock of this host's can escape that, as one from another PID namespace does. */
bool locks_are_all_visible(const struct claim *claim);

enum writer_presence {
    WRITER_ABSENT,
    WRITER_PRESENT,
    WRITER_UNKNOWN,
};

/* Whether anybody on this host has the file open for writing. Only its owner can find out. */
enum writer_presence locks_probe_for_writer(int fd);

#endif
