#include "server/cache/answer_cache.h"

#include <stdio.h>

#include "proto/rpc/question.h"
#include "server/cache/catalogs.h"

#define FILE_KEY_BYTES offsetof(struct stamp, size) /* the device and the inode */
#define MALLOC_OVERHEAD 16
#define EXTRAS_MAX_BYTES (64 * KIB)
/* A version's table starts with its header and first buckets, and then grows with its entries. */
#define VERSION_BYTES                                                                              \
    (sizeof(struct version) + sizeof(UT_hash_table) +                                              \
     HASH_INITIAL_NUM_BUCKETS * sizeof(UT_hash_bucket) + 3 * MALLOC_OVERHEAD)

struct cached_answer {
    struct table_entry entry;
    TAILQ_ENTRY(cached_answer) in_age;
    struct version *version;
    uint32_t body_size;
    int8_t status;
    bool is_unclaimed;
    char bytes[]; /* the body, and then the question */
};

/* No question, since msgpack never uses this byte. */
static const struct bytes sighting = {"\xc1", 1};

void answer_cache_init(struct answer_cache *cache, const struct budget *budget)
{
    *cache = (struct answer_cache){.budget = budget};
    TAILQ_INIT(&cache->versions);
    TAILQ_INIT(&cache->catalogs);
}

void partition_init(struct partition *partition, struct answer_cache *cache,
                    struct account *account)
{
    *partition = (struct partition){.cache = cache, .account = account};
    TAILQ_INIT(&partition->by_age);
}

static uint64_t cached_bytes(const struct cached_answer *cached)
{
    return sizeof *cached + cached->body_size + cached->entry.hh.keylen + MALLOC_OVERHEAD;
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

/* The kernel answers this from its own names, without asking the file system. */
static size_t path_of(int fd, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX);
    return (size_t)MAX(length, 0);
}

struct version *version_obtain(struct partition *partition, const struct stamp *stamp, int fd)
{
    struct version *version = version_of_file(partition, stamp);
    if (version)
        return stamp_equal(&version->stamp, stamp) ? version : NULL;
    char path[PATH_MAX];
    size_t length = path_of(fd, path);
    version = malloc(sizeof *version + length + 1);
    if (!version)
        return NULL;
    struct answer_cache *cache = partition->cache;
    *version =
        (struct version){.stamp = *stamp, .partition = partition, .serial = ++cache->last_serial};
    version->made_by = version->seen_at = version->used_at = monotonic_ns();
    *(char *)mempcpy(version->path, path, length) = '\0';
    if (!table_add(&partition->versions, &version->entry, &version->stamp, FILE_KEY_BYTES)) {
        free(version);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&cache->versions, version, in_cache);
    set_bytes(version, VERSION_BYTES + length);
    return version;
}

void version_note_sighting(struct partition *partition, const struct stamp *stamp, int fd)
{
    struct version *version = version_obtain(partition, stamp, fd);
    if (!version)
        return;
    /* As an answer, which gives it a place in the LRU and the budget. */
    version_put(version, sighting,
                &(struct answer){.status = H5C_ERR_UNSUPPORTED, .body = {"", 0}});
    version_free_if_unused(version);
}

bool version_was_only_sighted(const struct version *version)
{
    return !version->handles && table_count(&version->answers) == 1 &&
           table_find(&version->answers, sighting.data, sighting.size);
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

bool version_get(struct version *version, struct bytes question, struct answer *answer)
{
    struct cached_answer *cached =
        (struct cached_answer *)table_find(&version->answers, question.data, question.size);
    if (!cached)
        return false;
    TAILQ_REMOVE(&version->partition->by_age, cached, in_age);
    TAILQ_INSERT_TAIL(&version->partition->by_age, cached, in_age);
    version->partition->extra_hits += cached->is_unclaimed;
    cached->is_unclaimed = false;
    *answer = as_answer(cached);
    return true;
}

static struct bytes question_of(const struct cached_answer *cached)
{
    return (struct bytes){cached->entry.hh.key, cached->entry.hh.keylen};
}

size_t version_claim_extras(struct version *version, uint64_t n_had, struct extra *extras)
{
    size_t n_known = table_count(&version->answers), n_new = n_known - MIN(n_had, n_known);
    size_t n = 0, bytes = 0;
    struct table_entry *entry = table_last(&version->answers);
    for (size_t i = 0; i < MIN(n_known, 2 * EXTRAS_MAX) && n < EXTRAS_MAX &&
                       bytes < EXTRAS_MAX_BYTES && (i < n_new || version->n_unclaimed > 0);
         i++, entry = table_previous(entry)) {
        struct cached_answer *cached = (struct cached_answer *)entry;
        size_t size = cached->body_size + question_of(cached).size;
        if ((i >= n_new && !cached->is_unclaimed) || cached->status || size > EXTRA_MAX_BYTES)
            continue;
        version->n_unclaimed -= cached->is_unclaimed && version->n_unclaimed > 0;
        cached->is_unclaimed = false;
        extras[n++] = (struct extra){question_of(cached), as_answer(cached).body};
        bytes += size;
    }
    if (n == 0)
        version->n_unclaimed = 0;
    return n;
}

void version_visit(const struct version *version, answer_visitor *visit, void *context)
{
    for (const struct table_entry *entry = version->answers.first; entry;
         entry = table_next(entry)) {
        const struct cached_answer *cached = (const struct cached_answer *)entry;
        struct answer answer = as_answer(cached);
        visit(question_of(cached), &answer, context);
    }
}

static void file_answer(struct bytes question, const struct answer *answer, void *context)
{
    const struct version *version = context;
    const struct filing *filing = &version->filing;
    struct expected_stamp expected = {
        .stamp = version->stamp, .traits = filing->traits, .fingerprint = version->fingerprint};
    if (filing->epoch)
        store_put(version->partition->cache->store, filing->uid, &expected, question, answer);
}

void version_file(struct version *version, uid_t uid, const struct expected_stamp *expected)
{
    if (expected->fingerprint)
        version->fingerprint = expected->fingerprint;
    uint64_t epoch = expected->fingerprint ? store_epoch(version->partition->cache->store, uid) : 0;
    if (!epoch || epoch == version->filing.epoch)
        return;
    version->filing = (struct filing){epoch, expected->traits, uid};
    version_visit(version, file_answer, version);
}

static bool depends_only_on_file(int status)
{
    return status == H5C_OK || status == H5C_ERR_NO_DATASET || status == H5C_ERR_UNSUPPORTED ||
           status == H5C_ERR_TYPE || status == H5C_ERR_RANGE;
}

void version_put(struct version *version, struct bytes question, const struct answer *answer)
{
    if (answer->in_segment || !depends_only_on_file(answer->status) ||
        question_reads_data(question) ||
        table_find(&version->answers, question.data, question.size))
        return;
    struct cached_answer *cached = malloc(sizeof *cached + answer->body.size + question.size);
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
    TAILQ_INSERT_TAIL(&version->partition->by_age, cached, in_age);
    set_bytes(version, version->bytes.amount + cached_bytes(cached));
    file_answer(question, answer, version);
}

void version_put_extra(struct version *version, const struct extra *extra)
{
    size_t n_before = table_count(&version->answers);
    version_put(version, extra->question, &(struct answer){.body = extra->body});
    if (table_count(&version->answers) == n_before)
        return;
    ((struct cached_answer *)table_last(&version->answers))->is_unclaimed = true;
    version->n_unclaimed++;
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
