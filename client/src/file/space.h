/*
 * A descriptor keeps a deleted file's blocks, and its holder learns of the deletion only later. A
 * program that deletes its input to make room writes at once. So where room is short, nobody keeps
 * a large file open beyond the call that reads it.
 */
#pragma once

#include "proto/model/stamp.h"

/* Whether the file's disk could spare the blocks of `n_files` such files for a second. */
bool space_can_spare(int fd, const struct stamp *stamp, unsigned traits, size_t n_files);
