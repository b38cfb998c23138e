/*
 * Records in shared memory, where the daemon and its own user's readers search them. A table never
 * changes until it is freed, which revokes it for the readers too. A user's tables form a stack,
 * the newest first, and small tables are merged as they pile up, so that a search meets few.
 *
 * The store's thread makes tables and reads them. Only the event loop counts references, charges
 * and frees them.
 */
#pragma once

#include "server/quota/budget.h"
#include "server/store/store_format.h"

struct record_table {
    struct bytes content;
    int fd;          /* -1 if no reader is to have it */
    bool was_stored; /* its records were read from the folder */
    bool is_adopted; /* by the event loop, which has set what follows */
    unsigned references;
    struct charge bytes, share, fds;
};

struct table_stack {
    struct record_table *tables[MOST_RECORD_TABLES];
    size_t count;
};

/* The table that has the key, or NULL. The answer points into it. */
const struct record_table *table_stack_find(const struct table_stack *stack,
                                            const struct record_key *key, struct answer *answer);

/* Fills an empty builder, and finishes it. */
struct bytes batch_to_catalog(struct bytes batch, struct catalog_builder *builder);
void batch_append_catalog(struct buffer *batch, struct bytes catalog);

/* The new table has no references. NULL if memory or descriptors ran out. */
struct record_table *record_table_new(struct bytes batch, bool was_stored);
void record_table_free(struct record_table *table);
