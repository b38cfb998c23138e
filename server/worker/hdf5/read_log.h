/*
 * A log of every block that libhdf5 has read from a live file. Everything that libhdf5 caches about
 * the file comes from those blocks. So while they are unchanged, the open file is as good as a
 * newly opened one, whatever its stamp says.
 */
#pragma once

#include "proto/model/logged_block.h"

/* All zeros is an empty log. */
struct read_log {
    VECTOR(struct logged_block) blocks;
    uint64_t bytes;
    bool skips_raw_data; /* set while libhdf5 reads raw data that it will not cache */
};

void read_log_add(struct read_log *log, const void *block, size_t size, uint64_t offset);
/* Rereads every block. False if one differs, or on any error. */
bool read_log_holds(const struct read_log *log, int fd);
/* Whether read_log_holds takes no longer than about one H5Fopen. */
bool read_log_is_short(const struct read_log *log);
void read_log_deinit(struct read_log *log);
