#include "server/cache/answer_cache.h"

#include <stdio.h>

#include "proto/rpc/question.h"
#include "server/cache/catalogs.h"

#define FILE_KEY_BYTES offsetof(struct stamp, size) /* the device and the inode */
#define MALLOC_OVERHEAD 16
#define MOST_UNSENT 512 /* older prefetched answers are no longer worth sending */
/* The fixed cost of a version: its struct, and its hash table's first buckets. */
#define VERSION_BYTES                                                                              \
    (sizeof(struct version) + TABLE_FIRST_BUCKETS * sizeof(void *) + 2 * MALLOC_OVERHEAD)

struct cached_answer {
    struct table_entry entry;
    TAILQ_ENTRY(cached_answer) in_age;
    struct version *version;
    uint32_t body_size;
    int8_t status;
    bool is_unsent;
    char bytes[]; /* the body, and then the question */
};

/* The key of a dummy answer. It equals no question, as msgpack never uses this byte. */
static const struct bytes only_seen = {"\xc1", 1};

void answer_cache_init(struct answer_cache *cache, const struct budget *budget)
{
    *cache = (struct answer_cache){.budget = budget,
                                   .own_fds = open("/proc/self/fd", O_PATH | O_CLOEXEC)};
    TAILQ_INIT(&cache->versions);
    TAILQ_INIT(&cache->catalogs);
}

void answer_cache_deinit(struct answer_cache *cache)
{
    fd_close(&cache->own_fds);
}

void partition_init(struct partition *partition, struct answer_cache *cache,
                    struct account *account)
{
    *partition = (struct partition){.cache = cache, .account = account};
    TAILQ_INIT(&partition->by_age);
}

static uint64_t cached_bytes(const struct cached_answer *cached)
{
    return sizeof *cached + cached->body_size + cached->entry.key_size + MALLOC_OVERHEAD +
           2 * sizeof(void *); /* its share of the buckets */
}

static void set_bytes(struct version *version, uint64_t bytes)
{
    CHARGE(&version->bytes, version->partition->account, cache_bytes, bytes);
}

static void cached_free(struct cached_answer *cached)
{
    struct version *version = cached->version;
    assert(version->bytes.amount >= VERSION_BYTES + cached_bytes(cached));
    set_bytes(version, version->bytes.amount - cached_bytes(cached));
    TAILQ_REMOVE(&version->partition->by_age, cached, in_age);
    table_remove(&version->answers, &cached->entry);
    free(cached);
}

struct version *version_of_file(struct partition *partition, const struct stamp *stamp)
{
    return (struct version *)table_find(&partition->versions, stamp, FILE_KEY_BYTES);
}

struct version *version_find(struct partition *partition, const struct stamp *stamp)
{
    struct version *version = version_of_file(partition, stamp);
    return version && stamp_equal(&version->stamp, stamp) ? version : NULL;
}

/* The kernel resolves /proc/self/fd from its dentries, so this never waits on a file system. */
static size_t path_of(const struct answer_cache *cache, int fd, char path[PATH_MAX])
{
    char number[sizeof "-2147483648"];
    snprintf(number, sizeof number, "%d", fd);
    ssize_t length = readlinkat(cache->own_fds, number, path, PATH_MAX);
    return (size_t)MAX(length, 0);
}

struct version *version_new(struct partition *partition, const struct stamp *stamp,
                            struct bytes path)
{
    struct version *version = malloc(sizeof *version + path.size + 1);
    if (!version)
        return NULL;
    struct answer_cache *cache = partition->cache;
    *version =
        (struct version){.stamp = *stamp, .partition = partition, .serial = ++cache->last_serial};
    version->made_by = version->seen_at = version->used_at = monotonic_ns();
    *(char *)mempcpy(version->path, path.data, path.size) = '\0';
    if (!table_add(&partition->versions, &version->entry, &version->stamp, FILE_KEY_BYTES)) {
        free(version);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&cache->versions, version, in_cache);
    set_bytes(version, VERSION_BYTES + path.size);
    known_files_add(&partition->known, stamp);
    return version;
}

struct version *version_obtain(struct partition *partition, const struct stamp *stamp, int fd)
{
    struct version *version = version_of_file(partition, stamp);
    if (version)
        return stamp_equal(&version->stamp, stamp) ? version : NULL;
    char path[PATH_MAX];
    return version_new(partition, stamp, (struct bytes){path, path_of(partition->cache, fd, path)});
}

void version_note_first_seen(struct partition *partition, const struct stamp *stamp, int fd)
{
    struct version *version = version_obtain(partition, stamp, fd);
    if (!version)
        return;
    /* A dummy answer gives the version a place in the LRU and the budget. */
    version_put(version, only_seen,
                &(struct answer){.status = H5C_ERR_UNSUPPORTED, .body = {"", 0}});
    version_free_if_unused(version);
}

bool version_was_only_seen(const struct version *version)
{
    return !version->handles && table_count(&version->answers) == 1 &&
           table_find(&version->answers, only_seen.data, only_seen.size);
}

int64_t version_learn_age(struct version *version, int64_t age)
{
    int64_t now = monotonic_ns();
    version->made_by = MIN(version->made_by, now - MIN(age, INT64_MAX / 2));
    return now - version->made_by;
}

void version_free_if_unused(struct version *version)
{
    if (version->handles || version->answers.first)
        return;
    catalog_free(version->catalog);
    charge_refund(&version->bytes);
    TAILQ_REMOVE(&version->partition->cache->versions, version, in_cache);
    table_remove(&version->partition->versions, &version->entry);
    known_files_remove(&version->partition->known, &version->stamp);
    free(version);
}

void version_clear(struct version *version)
{
    for (struct table_entry *entry = version->answers.first, *next; entry; entry = next) {
        next = table_next(entry);
        cached_free((struct cached_answer *)entry);
    }
    version_free_if_unused(version);
}

static struct answer as_answer(const struct cached_answer *cached)
{
    return (struct answer){.status = cached->status, .body = {cached->bytes, cached->body_size}};
}

static struct bytes question_of(const struct cached_answer *cached)
{
    return (struct bytes){cached->entry.key, cached->entry.key_size};
}

/* A walk's summary stands for all of its answers, so it stays where it is evicted before them. */
static void refresh(struct cached_answer *cached)
{
    if (question_is(question_of(cached), QUESTION_WALK))
        return;
    TAILQ_REMOVE(&cached->version->partition->by_age, cached, in_age);
    TAILQ_INSERT_TAIL(&cached->version->partition->by_age, cached, in_age);
}

bool version_get(struct version *version, struct bytes question, struct answer *answer)
{
    struct cached_answer *cached =
        (struct cached_answer *)table_find(&version->answers, question.data, question.size);
    if (!cached)
        return false;
    refresh(cached);
    version->partition->prefetch_hits += cached->is_unsent;
    cached->is_unsent = false;
    *answer = as_answer(cached);
    return true;
}

void version_export(struct version *version, bool all, uint64_t most_bytes,
                    struct catalog_builder *catalog)
{
    struct table_entry *entry = table_last(&version->answers);
    for (size_t i = 0; entry && (all || (version->n_unsent > 0 && i < MOST_UNSENT));
         i++, entry = table_previous(entry)) {
        struct cached_answer *cached = (struct cached_answer *)entry;
        struct answer answer = as_answer(cached);
        if ((all || cached->is_unsent) && answer.body.size <= SMALL_ANSWER_BYTES &&
            catalog_size(catalog) < most_bytes)
            catalog_append(catalog, question_of(cached), &answer);
        version->n_unsent -= cached->is_unsent && version->n_unsent > 0;
        cached->is_unsent = false;
    }
    version->n_unsent = 0;
}

static void store_answer(struct version *version, const struct cached_answer *cached)
{
    struct answer answer = as_answer(cached);
    struct store_key *stored_as = &version->stored_as;
    struct expected_stamp expected = {
        .stamp = version->stamp, .traits = stored_as->traits, .fingerprint = version->fingerprint};
    if (stored_as->epoch &&
        !(stored_as->has_lost && question_is(question_of(cached), QUESTION_WALK)))
        stored_as->has_lost |= !store_put(version->partition->cache->store, stored_as->uid,
                                          &expected, question_of(cached), &answer);
}

void version_store(struct version *version, uid_t uid, const struct expected_stamp *expected)
{
    if (expected->fingerprint)
        version->fingerprint = expected->fingerprint;
    uint64_t epoch = expected->fingerprint ? store_epoch(version->partition->cache->store, uid) : 0;
    if (!epoch || epoch == version->stored_as.epoch)
        return;
    version->stored_as = (struct store_key){epoch, expected->traits, uid, false};
    for (struct table_entry *entry = version->answers.first; entry; entry = table_next(entry))
        store_answer(version, (struct cached_answer *)entry);
}

static bool depends_only_on_file(int status)
{
    return status == H5C_OK || status == H5C_ERR_NO_DATASET || status == H5C_ERR_UNSUPPORTED ||
           status == H5C_ERR_TYPE || status == H5C_ERR_RANGE;
}

void version_put(struct version *version, struct bytes question, const struct answer *answer)
{
    if (answer->in_segment || !depends_only_on_file(answer->status) ||
        question_reads_data(question))
        return;
    struct cached_answer *cached =
        (struct cached_answer *)table_find(&version->answers, question.data, question.size);
    if (cached) {
        refresh(cached);
        return;
    }
    cached = malloc(sizeof *cached + answer->body.size + question.size);
    if (!cached)
        return;
    *cached = (struct cached_answer){
        .version = version, .body_size = answer->body.size, .status = (int8_t)answer->status};
    char *key = mempcpy(cached->bytes, answer->body.data, answer->body.size);
    memcpy(key, question.data, question.size);
    if (!table_add(&version->answers, &cached->entry, key, question.size)) {
        free(cached);
        return;
    }
    TAILQ_INSERT_HEAD(&version->partition->by_age, cached, in_age);
    refresh(cached);
    set_bytes(version, version->bytes.amount + cached_bytes(cached));
    store_answer(version, cached);
}

size_t version_put_catalog(struct version *version, struct bytes catalog, bool is_unsent)
{
    struct bytes question;
    struct answer answer;
    size_t n = 0;
    for (uint64_t at = 0; catalog_next(catalog, &at, &question, &answer); n++) {
        size_t n_before = table_count(&version->answers);
        version_put(version, question, &answer);
        if (is_unsent && table_count(&version->answers) > n_before) {
            ((struct cached_answer *)table_last(&version->answers))->is_unsent = true;
            version->n_unsent++;
        }
    }
    return n;
}

void partition_shrink(struct partition *partition, uint64_t bytes)
{
    FOREACH (cached, &partition->by_age, in_age) {
        if (partition->account->cache_bytes <= bytes)
            return;
        struct version *version = cached->version;
        cached_free(cached);
        version_free_if_unused(version);
        partition->cache->evictions++;
    }
}
