/* Tells whether a writer has a file, without taking a lock: even a brief one can fail a writer. */
#ifndef WORKER_WRITERS_H
#define WORKER_WRITERS_H

#include "proto/model/stamp.h"
#include "server/worker/driver.h"

struct superblock {
    uint64_t offset; /* the size of the user block */
    bool marked;     /* as open for writing, by a writer that may be long gone */
    bool swmr;
    bool mark_is_binding; /* libhdf5 refuses a marked file of this format */
};

int superblock_probe(const struct source *source, struct superblock *superblock);
/* H5C_ERR_BUSY, STATUS_UNSETTLED or STATUS_MAYBE_BUSY if a mark or a lock forbids reading. */
int writers_check(const struct superblock *superblock, int fd, const struct claim *claim);

#endif
