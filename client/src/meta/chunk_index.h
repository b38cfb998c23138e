/* Where chunks are stored. Their addresses come from the daemon, a page at a time. */
#ifndef CLIENT_META_CHUNK_INDEX_H
#define CLIENT_META_CHUNK_INDEX_H

#include "client/src/meta/object.h"

struct chunk {
    uint64_t number;
    struct chunk_address address;
    size_t first_point, end_point; /* which of a read's sorted points lie in it */
};

/* How many chunks there are along each axis. */
void chunk_grid(const struct layout *layout, uint64_t *grid);

struct question chunk_page_question(const struct object *object, uint64_t page);

/*
 * Sets the addresses of those chunks, sorted by number, whose pages are cached. For the others, it
 * appends a struct query to `queries`.
 */
void chunks_look_up(struct source *source, struct object *object, struct chunk *chunks,
                    size_t n_chunks, struct buffer *queries);
/* Asks those queries, which sets the other addresses, and empties the list. */
int chunks_ask(h5c_client *client, struct buffer *queries);

#endif
