/*
 * Where chunks are stored. Their addresses come a page at a time, so no read waits for all of them.
 * A few chunks are asked for by number instead in a sparse grid, where the rest of a page is mostly
 * empty, and under a SWMR writer, where no later read could use the page.
 */
#pragma once

#include "client/src/meta/object.h"

struct chunk {
    uint64_t number;
    struct chunk_address address;
    size_t first_point, end_point; /* which of a read's sorted points lie in it */
    bool has_moved;
};

/* The number of the chunk that holds an element. */
uint64_t chunk_number(const struct layout *layout, const uint64_t *coordinates);
/* Whether the file is too small to hold most of the grid's chunks. */
bool chunk_grid_is_sparse(const struct source *source, const struct layout *layout);

/* Asks for the page that has the address of this chunk. */
struct query chunk_page_query(struct source *source, struct object *object, uint64_t number);
/* Takes the chunk's address from the answer to chunk_page_query. */
struct chunk_address chunk_page_address(const struct node *page, uint64_t number);
/* Sets the addresses of chunks that are sorted by number. */
int chunks_locate(struct source *source, struct object *object, struct chunk *chunks,
                  size_t n_chunks);
/*
 * Call after reading chunks that may move. Sets `has_moved`, and the new address, of each that is
 * no longer where it was. The stamp cannot tell a SWMR writer's appending from a later writer's
 * rewriting, so only this check shows that the right bytes were read. With no chunks, it confirms
 * only the layout.
 */
int chunks_confirm(struct source *source, struct object *object, struct chunk *chunks,
                   size_t n_chunks);
