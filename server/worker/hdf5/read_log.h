/*
 * A log of every block that libhdf5 has read from a live file. All that it remembers of the file
 * comes from those. So for as long as they read the same, the open file is as good as a new one,
 * whatever the stamp says and whoever has written meanwhile.
 */
#pragma once

#include "proto/model/logged_block.h"

/* All zeros is an empty one. */
struct read_log {
    VECTOR(struct logged_block) blocks;
    uint64_t bytes;
    bool skips_raw_data; /* while libhdf5 reads some that it will not keep */
};

void read_log_add(struct read_log *log, const void *block, size_t size, uint64_t offset);
/* Reads them all again. False if one differs, or anything fails. */
bool read_log_holds(const struct read_log *log, int fd);
/* Whether that takes about as long as an H5Fopen, or less. */
bool read_log_is_short(const struct read_log *log);
void read_log_deinit(struct read_log *log);
