/*
 * Which files a user's part of the daemon knows of, in memory that the user's workers share. A
 * worker opens a file for a line only if nobody knows it, so that no file is opened twice.
 *
 * Each file counts in one slot, by its device and inode. Files that share a slot pass for each
 * other, which only sends an ask the longer way.
 */
#pragma once

#include <stdatomic.h>

#include "proto/model/stamp.h"

/* All zeros has no slots, and takes every file for known. */
struct known_files {
    _Atomic uint8_t *counts;
    size_t n_slots;
};

/* Both return a negative errno if they fail. The first returns a descriptor for the second. */
int known_files_create(struct known_files *known, size_t most_slots);
int known_files_map(struct known_files *known, int fd);
void known_files_deinit(struct known_files *known);

/* Counts the file once more. True if it was unknown. */
bool known_files_add(const struct known_files *known, const struct stamp *file);
void known_files_remove(const struct known_files *known, const struct stamp *file);
