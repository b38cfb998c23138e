/* How each kind of file system is treated, and what its own stamps tell of its clock. */
#pragma once

#include "proto/model/stamp.h"

/* Bits of enum filesystem_trait, for an open file. See volume.h for `*volume`. */
unsigned filesystem_traits(int fd, const struct file_status *status, uint64_t *volume);

/*
 * A lower bound on the stamp's age, judged by later stamps of its own file system: those of the
 * files opened before, and of the folders above `path`. 0 if they prove nothing.
 */
int64_t filesystem_proven_age(const char *path, const struct file_status *status, unsigned traits);
