/*
 * Tells whether a writer has a file, without taking a lock: even a brief one can fail a writer. The
 * signs are the mark in the superblock and the kernel's list of locks. A crash leaves a mark
 * behind, and some locks cannot be seen from here, so neither is enough alone.
 */
#pragma once

#include "proto/model/stamp.h"
#include "server/worker/hdf5/driver.h"

struct superblock {
    uint64_t offset; /* the size of the user block */
    bool marked;     /* as open for writing, by a writer that may be long gone */
    bool swmr;
    bool mark_is_binding; /* libhdf5 refuses a marked file of this format */
};

void writers_init(void);
int superblock_probe(const struct disk_file *disk, struct superblock *superblock);
/* H5C_ERR_BUSY, STATUS_MARKED_OPEN or STATUS_MAYBE_BUSY if a mark or a lock forbids reading. */
int writers_check(const struct superblock *superblock, int fd,
                  const struct expected_stamp *expected);
