/*
 * A batch takes its requests file by file, a window of files at a time: it opens each once, asks
 * for all that it lacks together, reads in the order of the file, and checks each stamp once.
 * Whatever is unusual or goes wrong is left to be read alone, which also words its error.
 */
#ifndef CLIENT_API_BATCH_H
#define CLIENT_API_BATCH_H

#include "client/src/api/request.h"
#include "client/src/meta/chunk_index.h"

struct batch_file {
    struct table_entry entry;
    const char *path;
    struct batch_item **items;
    size_t n_items;

    struct source source;
    atomic_size_t n_unread;
    bool is_current; /* what was read from it has been proven so */
    atomic_int
        silence; /* the daemon's failure to answer for it, which no item need wait for again */
};

struct batch_item {
    struct plan plan;
    struct batch_file *file; /* NULL if the request is invalid */
    struct object *object;
    uint64_t position; /* roughly where its data is in the file */
    struct chunk first_chunk;
    bool is_read;
};

/* Sets `is_read` on the items that it could read, and `is_current` on their files. */
void batch_read_window(h5c_client *client, struct batch_file *files, size_t n_files);

#endif
