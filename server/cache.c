#include "server/cache.h"

#include "proto/question.h"
#include "server/catalog.h"
#include "server/daemon.h"

#define FILE_KEY_BYTES offsetof(struct stamp, size) /* the device and the inode */
#define MALLOC_OVERHEAD 16
/* A version's table starts with its header and first buckets, and then grows with its entries. */
#define VERSION_BYTES                                                                              \
    (sizeof(struct version) + sizeof(UT_hash_table) +                                              \
     HASH_INITIAL_NUM_BUCKETS * sizeof(UT_hash_bucket) + 3 * MALLOC_OVERHEAD)

struct memo {
    struct table_entry entry;
    TAILQ_ENTRY(memo) in_age;
    struct version *version;
    uint32_t body_size;
    int8_t status;
    char bytes[]; /* the body, and then the question */
};

static struct cache *cache_of(const struct version *version)
{
    return &version->user->daemon->cache;
}

static uint64_t memo_bytes(const struct memo *memo)
{
    return sizeof *memo + memo->body_size + memo->entry.hh.keylen + MALLOC_OVERHEAD;
}

static void memo_free(struct cache *cache, struct memo *memo)
{
    cache->bytes -= memo_bytes(memo);
    TAILQ_REMOVE(&cache->by_age, memo, in_age);
    table_remove(&memo->version->answers, &memo->entry);
    free(memo);
}

static struct version *any_version(struct user *user, const struct stamp *stamp)
{
    return (struct version *)table_find(&user->versions, stamp, FILE_KEY_BYTES);
}

struct version *version_find(struct user *user, const struct stamp *stamp)
{
    struct version *version = any_version(user, stamp);
    return version && stamp_equal(&version->stamp, stamp) ? version : NULL;
}

struct version *version_observe(struct user *user, const struct stamp *stamp)
{
    struct version *version = any_version(user, stamp);
    if (!version || stamp_equal(&version->stamp, stamp))
        return version;
    version_invalidate(version);
    return NULL;
}

struct version *version_obtain(struct user *user, const struct stamp *stamp)
{
    struct version *version = any_version(user, stamp);
    if (version)
        return stamp_equal(&version->stamp, stamp) ? version : NULL;
    version = malloc(sizeof *version);
    if (!version)
        return NULL;
    *version = (struct version){.stamp = *stamp, .user = user};
    if (!table_add(&user->versions, &version->entry, &version->stamp, FILE_KEY_BYTES)) {
        free(version);
        return NULL;
    }
    cache_of(version)->bytes += VERSION_BYTES;
    return version;
}

void version_free_if_unused(struct version *version)
{
    if (version->handles || version->answers.first)
        return;
    catalog_free(version->catalog);
    cache_of(version)->bytes -= VERSION_BYTES;
    table_remove(&version->user->versions, &version->entry);
    free(version);
}

void version_invalidate(struct version *version)
{
    version->user->daemon->counts.invalidations++;
    for (struct table_entry *entry = version->answers.first, *next; entry; entry = next) {
        next = table_next(entry);
        memo_free(cache_of(version), (struct memo *)entry);
    }
    (version->handles ? handles_close_all_of : version_free_if_unused)(version);
}

static struct answer memo_answer(const struct memo *memo)
{
    return (struct answer){.status = memo->status, .body = {memo->bytes, memo->body_size}};
}

bool cache_find(struct version *version, struct bytes question, struct answer *answer)
{
    struct memo *memo = (struct memo *)table_find(&version->answers, question.data, question.size);
    if (!memo)
        return false;
    struct cache *cache = cache_of(version);
    TAILQ_REMOVE(&cache->by_age, memo, in_age);
    TAILQ_INSERT_TAIL(&cache->by_age, memo, in_age);
    *answer = memo_answer(memo);
    return true;
}

void cache_each(const struct version *version, answer_visitor *visit, void *context)
{
    for (const struct table_entry *entry = version->answers.first; entry;
         entry = table_next(entry)) {
        struct answer answer = memo_answer((const struct memo *)entry);
        visit((struct bytes){entry->hh.key, entry->hh.keylen}, &answer, context);
    }
}

static bool depends_only_on_file(int status)
{
    return status == H5C_OK || status == H5C_ERR_NO_DATASET || status == H5C_ERR_UNSUPPORTED ||
           status == H5C_ERR_TYPE || status == H5C_ERR_RANGE;
}

void cache_offer(struct version *version, struct bytes question, const struct answer *answer)
{
    if (answer->in_segment || !depends_only_on_file(answer->status) ||
        question_reads_data(question) ||
        table_find(&version->answers, question.data, question.size))
        return;
    struct memo *memo = malloc(sizeof *memo + answer->body.size + question.size);
    if (!memo)
        return;
    *memo = (struct memo){
        .version = version, .body_size = answer->body.size, .status = (int8_t)answer->status};
    char *key = mempcpy(memo->bytes, answer->body.data, answer->body.size);
    memcpy(key, question.data, question.size);
    if (!table_add(&version->answers, &memo->entry, key, question.size)) {
        free(memo);
        return;
    }
    struct cache *cache = cache_of(version);
    TAILQ_INSERT_TAIL(&cache->by_age, memo, in_age);
    cache->bytes += memo_bytes(memo);
}

void cache_shrink(struct cache *cache, uint64_t bytes)
{
    for (struct memo *memo = TAILQ_FIRST(&cache->by_age), *next; memo && cache->bytes > bytes;
         memo = next) {
        next = TAILQ_NEXT(memo, in_age);
        struct version *version = memo->version;
        memo_free(cache, memo);
        version_free_if_unused(version);
    }
}
