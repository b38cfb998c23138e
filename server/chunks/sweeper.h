/*
 * A sweeper is the thread that looks after one chunk table: it sets the limit by the memory that is
 * free, and frees what must go. Both can be slow, and a reader can make them wait, so the event
 * loop does neither. All of these calls are the loop's.
 */
#pragma once

#include "proto/rpc/chunk_table.h"

struct sweeper;

/* Makes a table that suits a limit of up to `most_bytes`. NULL if that fails. */
struct sweeper *sweeper_start(uint64_t most_bytes, bool checks_paths);
/* Has the table revoked, and the thread end. */
void sweeper_retire(struct sweeper *sweeper);
/* Frees a retired sweeper, unless its thread is still running after `patience`. */
bool sweeper_free(struct sweeper *sweeper, int64_t patience);

const struct chunk_table *sweeper_table(const struct sweeper *sweeper);
uint64_t sweeper_count_evictions(const struct sweeper *sweeper);
/* The limit in force, which free memory may hold below the allowance. */
uint64_t sweeper_limit(const struct sweeper *sweeper);
void sweeper_allow(struct sweeper *sweeper, uint64_t bytes);
/* Applies the limits of a reader's control groups from now on. Takes the descriptors it needs. */
void sweeper_add_reader(struct sweeper *sweeper, int *groups, size_t n_groups);
/* Has a file's chunks removed: at once if `is_urgent`, and else at the next sweep. */
void sweeper_drop(struct sweeper *sweeper, struct chunk_origin origin, bool is_urgent);
bool sweeper_has_urgent_work(struct sweeper *sweeper);
