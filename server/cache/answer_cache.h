/*
 * What is known about files. Each user has a partition, with at most one version of each file. A
 * version has the answers that workers gave, under the bytes of their questions, and lasts while it
 * has an answer or a handle. A partition's answers are in one LRU. Once a reader has given
 * a version's fingerprint, its answers also go to the store.
 */
#pragma once

#include "proto/rpc/catalog.h"
#include "proto/util/foreach.h"
#include "proto/util/table.h"
#include "server/jobs/known_files.h"
#include "server/quota/budget.h"
#include "server/store/store.h"

struct answer_cache {
    const struct budget *budget;
    struct store *store;
    TAILQ_HEAD(, version) versions;        /* of all users, the oldest first */
    TAILQ_HEAD(, shared_catalog) catalogs; /* the least recently used first */
    int own_fds; /* the folder /proc/self/fd, which tells the paths of versions */
    uint64_t last_serial;
    uint64_t hits, misses, evictions;
};

struct partition {
    struct answer_cache *cache;
    struct account *account;
    struct table versions;              /* by device and inode */
    struct known_files known;           /* counts each version, once its owner has made it */
    TAILQ_HEAD(, cached_answer) by_age; /* the least recently used first */
    uint64_t prefetch_hits; /* hits on prefetched answers, until look_ahead.c takes them */
};

struct version {
    struct table_entry entry;
    struct stamp stamp;
    uint64_t fingerprint; /* 0 until a reader gives one */
    struct partition *partition;
    struct table answers;
    struct charge bytes;    /* for the version and its answers */
    struct handle *handles; /* owned by the pool: one for each worker that has the file */
    struct shared_catalog *catalog;
    int64_t made_by; /* the stamp existed by this time on the monotonic clock */
    size_t n_unsent; /* an upper bound on the prefetched answers that no reader has been sent */
    struct store_key {
        uint64_t epoch; /* the store's epoch when it got all the answers; 0 if it gets none */
        unsigned traits;
        uid_t uid;
        bool has_lost; /* the store had no room for an answer */
    } stored_as;

    /* For the listing of files that h5cctl shows. */
    TAILQ_ENTRY(version) in_cache;
    uint64_t serial, hits;
    int64_t seen_at, used_at;
    char path[];
};

void answer_cache_init(struct answer_cache *cache, const struct budget *budget);
void answer_cache_deinit(struct answer_cache *cache);
void partition_init(struct partition *partition, struct answer_cache *cache,
                    struct account *account);
/* Drops the least recently used answers until the partition has at most `bytes`. */
void partition_shrink(struct partition *partition, uint64_t bytes);

/* The cached version of the stamp's file, even if its stamp differs, or NULL. */
struct version *version_of_file(struct partition *partition, const struct stamp *stamp);
/* The version with this stamp, or NULL. */
struct version *version_find(struct partition *partition, const struct stamp *stamp);
/* Adds a version of a file that has none. NULL if memory ran out. */
struct version *version_new(struct partition *partition, const struct stamp *stamp,
                            struct bytes path);
/* Finds or adds the version, with the path of `fd`. NULL if another is cached, or out of memory. */
struct version *version_obtain(struct partition *partition, const struct stamp *stamp, int fd);
/* Remembers when a live version was first seen, which later proves its stamp's age. */
void version_note_first_seen(struct partition *partition, const struct stamp *stamp, int fd);
bool version_was_only_seen(const struct version *version);
/* Records that the stamp is at least `age` old, and returns the greatest age that is proven. */
int64_t version_learn_age(struct version *version, int64_t age);
/* Passes the version's answers to the store, now and later. `expected` has the version's stamp. */
void version_store(struct version *version, uid_t uid, const struct expected_stamp *expected);
void version_free_if_unused(struct version *version);
/* Drops the version's answers, which frees it unless it has a handle. */
void version_clear(struct version *version);

/* The answer's body lasts until the cache is next changed. */
bool version_get(struct version *version, struct bytes question, struct answer *answer);
/* Caches a copy of the answer, if it is of a kind that holds for as long as the stamp does. */
void version_put(struct version *version, struct bytes question, const struct answer *answer);
/* Calls version_put for each answer in a worker's catalog, and returns their number. */
size_t version_put_catalog(struct version *version, struct bytes catalog, bool is_unsent);
/* Appends the small prefetched answers not yet sent to a reader, or with `all` every small one. */
void version_export(struct version *version, bool all, uint64_t most_bytes,
                    struct catalog_builder *catalog);
