/*
 * What is known about files. Each user has a partition, with at most one version of each file. A
 * version has the answers that workers gave, under the bytes of their questions, and lasts while it
 * has an answer or a handle. A partition's answers are in one LRU. Once a reader has given
 * a version's fingerprint, its answers also go to the store.
 */
#pragma once

#include "proto/rpc/message.h"
#include "proto/util/table.h"
#include "server/os/foreach.h"
#include "server/quota/budget.h"
#include "server/store/store.h"

struct answer_cache {
    const struct budget *budget;
    struct store *store;
    TAILQ_HEAD(, version) versions;        /* of all users, the oldest first */
    TAILQ_HEAD(, sealed_catalog) catalogs; /* the least recently used first */
    uint64_t last_serial;
    uint64_t hits, misses, evictions;
};

struct partition {
    struct answer_cache *cache;
    struct account *account;
    struct table versions;              /* by device and inode */
    TAILQ_HEAD(, cached_answer) by_age; /* the least recently used first */
    uint64_t extra_hits;                /* since the pool last took them */
};

struct version {
    struct table_entry entry;
    struct stamp stamp;
    uint64_t fingerprint; /* 0 until a reader gives one */
    struct partition *partition;
    struct table answers;
    struct charge bytes;    /* for itself and its answers */
    struct handle *handles; /* the pool's: one for each worker that has the file */
    struct sealed_catalog *catalog;
    int64_t made_by;    /* its stamp, on the monotonic clock */
    size_t n_unclaimed; /* extras that have gone to no reader yet, at most */
    struct filing {
        uint64_t epoch; /* the store's, when it was given all the answers; 0 if it gets none */
        unsigned traits;
        uid_t uid;
    } filing;

    /* For operators. */
    TAILQ_ENTRY(version) in_cache;
    uint64_t serial, hits;
    int64_t seen_at, used_at;
    char path[];
};

void answer_cache_init(struct answer_cache *cache, const struct budget *budget);
void partition_init(struct partition *partition, struct answer_cache *cache,
                    struct account *account);
/* Drops the least recently used answers until it has at most `bytes`. */
void partition_shrink(struct partition *partition, uint64_t bytes);

/* Whichever version of the stamp's file there is, or NULL. */
struct version *version_of_file(struct partition *partition, const struct stamp *stamp);
/* The version with this stamp, or NULL. */
struct version *version_find(struct partition *partition, const struct stamp *stamp);
/* Finds or adds it, named after `fd`. NULL if the file has another version, or memory ran out. */
struct version *version_obtain(struct partition *partition, const struct stamp *stamp, int fd);
/* Keeps a version that has no answers yet, so that it ages. */
void version_note_sighting(struct partition *partition, const struct stamp *stamp, int fd);
bool version_was_only_sighted(const struct version *version);
/* Takes note that its stamp is at least this old, and returns the most that is proven. */
int64_t version_learn_age(struct version *version, int64_t age);
/* Has the store get its answers, now and later. The claim must be of this version. */
void version_file(struct version *version, uid_t uid, const struct expected_stamp *expected);
void version_free_if_unused(struct version *version);
/* Drops its answers, which frees it unless it has a handle. */
void version_clear(struct version *version);

/* The answer's body lasts until the cache is next changed. */
bool version_get(struct version *version, struct bytes question, struct answer *answer);
/* Keeps a copy, if it is the kind of answer that holds for as long as the stamp does. */
void version_put(struct version *version, struct bytes question, const struct answer *answer);
void version_put_extra(struct version *version, const struct extra *extra);
/*
 * Chooses up to EXTRAS_MAX answers to send unasked, and returns how many: the extras that no reader
 * has had, and all after the first `n_had`. They last until the cache is next changed.
 */
size_t version_claim_extras(struct version *version, uint64_t n_had, struct extra *extras);
typedef void answer_visitor(struct bytes question, const struct answer *answer, void *context);
void version_visit(const struct version *version, answer_visitor *visit, void *context);
