/*
 * The library's access to the chunk cache. Its descriptor is cached like a file's: it goes when it
 * is idle and at a fork, and the next read of a filtered chunk asks the daemon for another.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/chunk_table.h"

/* One read's use of the cache, which its threads share. It starts as all zeros. */
struct shared_chunks {
    struct descriptor *descriptor; /* NULL if there is no cache */
    struct chunk_table table;
    struct source *source;
};

/* Sets `descriptor` if there is a cache that may hold chunks of this version. May be repeated. */
void shared_chunks_begin(struct shared_chunks *shared, struct source *source);
void shared_chunks_end(struct shared_chunks *shared);
/* Lets go of the cache if the program's rights are no longer those that it connected with. */
bool shared_chunks_check_rights(h5c_client *client);

/* `which` tells the chunks of one version apart. */
struct chunk_key shared_chunks_key(const struct shared_chunks *shared, struct bytes which);
/* The most that the cache may hold now, in bytes. */
uint64_t shared_chunks_limit(const struct shared_chunks *shared);
bool shared_chunks_have(const struct shared_chunks *shared, const struct chunk_key *key);
/* As chunk_table_read. Counts a hit. */
bool shared_chunks_read(const struct shared_chunks *shared, const struct chunk_key *key, char *to,
                        size_t offset, size_t size);
/* As chunk_table_admit. Counts a miss. */
bool shared_chunks_admit(const struct shared_chunks *shared, const struct chunk_key *key,
                         size_t size, enum admission admission);
/* Adds an admitted chunk, if the source's descriptor still shows the version that it is from. */
bool shared_chunks_put(const struct shared_chunks *shared, const struct chunk_key *key,
                       struct bytes content);
