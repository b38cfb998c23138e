/* One pass over a chunk table, which frees what must go. It trusts nothing that readers wrote. */
#pragma once

#include "proto/rpc/chunk_table.h"

#define ANY_VERSION 0

/* All zeros before a table's first sweep. */
struct chunk_sweep {
    /* What to do. */
    const struct chunk_origin *dropped; /* sorted by file. A version may be ANY_VERSION */
    size_t n_dropped;
    bool is_periodic;  /* a write that began before the last periodic sweep is given up */
    bool checks_paths; /* only in periodic sweeps */

    uint64_t n_evicted; /* for lack of room, in all sweeps */
    uint64_t next_page; /* the header's, at the last periodic sweep */
    size_t next_path;
};

int chunk_origins_compare(const void *left, const void *right);
/* The memory that the table's file takes, whatever its header says. */
uint64_t chunk_table_resident_bytes(const struct chunk_table *table);
void chunk_sweep_run(struct chunk_sweep *sweep, const struct chunk_table *table);
/* Empties the table for good. */
void chunk_table_revoke(const struct chunk_table *table);
