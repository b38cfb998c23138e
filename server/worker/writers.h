/* Tells whether a writer has a file, without taking a lock: even a brief one can fail a writer. */
#ifndef WORKER_WRITERS_H
#define WORKER_WRITERS_H

#include "proto/stamp.h"
#include "server/worker/driver.h"

struct superblock {
    uint64_t offset; /* the size of the user block */
    bool marked;     /* as open for writing, by a writer that may be long gone */
    bool swmr;
    bool mark_is_binding; /* libhdf5 refuses a marked file of this format */
};

void writers_init(void);

int superblock_probe(const struct source *source, struct superblock *superblock);
/* H5C_ERR_BUSY or STATUS_UNSETTLED if the superblock's mark forbids reading. */
int writers_check_mark(const struct superblock *superblock, int fd, const struct stamp *stamp,
                       bool live);
/* H5C_ERR_BUSY if somebody holds a write lock. It can take milliseconds. */
int writers_check_lock(int fd, const struct stamp *stamp);

#endif
