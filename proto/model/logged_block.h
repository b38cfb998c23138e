/* A block of a live file as libhdf5 got it, with zeros for what lay past the end of the file. */
#pragma once

#include <stdint.h>

#include "proto/util/buffer.h"

struct logged_block {
    uint64_t offset, size, hash;
};

/* Rereads the block into `room` and compares its hash. False if it differs, or on any error. */
bool logged_block_holds(const struct logged_block *block, int fd, struct buffer *room);
