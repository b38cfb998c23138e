#include "server/cache.h"

#include <stdio.h>

#include "proto/rpc/question.h"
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

/* No question, since msgpack never uses this byte. */
static const struct bytes sighting = {"\xc1", 1};

static struct cache *cache_of(const struct version *version)
{
    return &version->user->daemon->cache;
}

static uint64_t memo_bytes(const struct memo *memo)
{
    return sizeof *memo + memo->body_size + memo->entry.hh.keylen + MALLOC_OVERHEAD;
}

static void charge(struct version *version, int64_t bytes)
{
    version->bytes += (uint64_t)bytes;
    version->user->cache_bytes += (uint64_t)bytes;
    cache_of(version)->bytes += (uint64_t)bytes;
}

static void memo_free(struct user *user, struct memo *memo)
{
    charge(memo->version, -(int64_t)memo_bytes(memo));
    TAILQ_REMOVE(&user->by_age, memo, in_age);
    table_remove(&memo->version->answers, &memo->entry);
    free(memo);
}

struct version *version_of_file(struct user *user, const struct stamp *stamp)
{
    return (struct version *)table_find(&user->versions, stamp, FILE_KEY_BYTES);
}

struct version *version_find(struct user *user, const struct stamp *stamp)
{
    struct version *version = version_of_file(user, stamp);
    return version && stamp_equal(&version->stamp, stamp) ? version : NULL;
}

struct version *version_observe(struct user *user, const struct stamp *stamp)
{
    struct version *version = version_of_file(user, stamp);
    if (!version || stamp_equal(&version->stamp, stamp))
        return version;
    version_invalidate(version, INVALID_FOR_CHANGE);
    return NULL;
}

/* The kernel answers this from its own names, without asking the file system. */
static size_t path_of(int fd, char path[PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX);
    return (size_t)MAX(length, 0);
}

struct version *version_obtain(struct user *user, const struct stamp *stamp, int fd)
{
    struct version *version = version_of_file(user, stamp);
    if (version)
        return stamp_equal(&version->stamp, stamp) ? version : NULL;
    char path[PATH_MAX];
    size_t length = path_of(fd, path);
    version = malloc(sizeof *version + length + 1);
    if (!version)
        return NULL;
    struct cache *cache = &user->daemon->cache;
    *version = (struct version){.stamp = *stamp, .user = user, .serial = ++cache->last_serial};
    version->made_by = version->seen_at = version->used_at = monotonic_ns();
    *(char *)mempcpy(version->path, path, length) = '\0';
    if (!table_add(&user->versions, &version->entry, &version->stamp, FILE_KEY_BYTES)) {
        free(version);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&cache->versions, version, in_cache);
    charge(version, (int64_t)(VERSION_BYTES + length));
    return version;
}

void version_note_sighting(struct user *user, const struct stamp *stamp, int fd)
{
    struct version *version = version_obtain(user, stamp, fd);
    if (!version)
        return;
    /* As an answer, which gives it a place in the LRU and the budget. */
    cache_offer(version, sighting,
                &(struct answer){.status = H5C_ERR_UNSUPPORTED, .body = {"", 0}});
    version_free_if_unused(version);
}

int64_t version_learn_age(struct version *version, int64_t age)
{
    int64_t now = monotonic_ns();
    version->made_by = MIN(version->made_by, now - MIN(age, INT64_MAX / 2));
    return now - version->made_by;
}

size_t version_count_open(const struct version *version)
{
    size_t n = 0;
    for (const struct handle *handle = version->handles; handle; handle = handle->next_of_version)
        n += handle->open;
    return n;
}

void version_free_if_unused(struct version *version)
{
    if (version->handles || version->answers.first)
        return;
    catalog_free(version->catalog);
    charge(version, -(int64_t)version->bytes);
    TAILQ_REMOVE(&cache_of(version)->versions, version, in_cache);
    table_remove(&version->user->versions, &version->entry);
    free(version);
}

void version_drop(struct version *version)
{
    for (struct table_entry *entry = version->answers.first, *next; entry; entry = next) {
        next = table_next(entry);
        memo_free(version->user, (struct memo *)entry);
    }
    (version->handles ? handles_close_all_of : version_free_if_unused)(version);
}

void version_invalidate(struct version *version, enum invalidation_cause cause)
{
    bool was_only_seen = !version->handles && table_count(&version->answers) == 1 &&
                         table_find(&version->answers, sighting.data, sighting.size);
    version->user->daemon->counts.invalidations[cause] += !was_only_seen;
    version_drop(version);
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
    TAILQ_REMOVE(&version->user->by_age, memo, in_age);
    TAILQ_INSERT_TAIL(&version->user->by_age, memo, in_age);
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
    TAILQ_INSERT_TAIL(&version->user->by_age, memo, in_age);
    charge(version, (int64_t)memo_bytes(memo));
}

void cache_shrink_user(struct user *user, uint64_t bytes)
{
    for (struct memo *memo = TAILQ_FIRST(&user->by_age), *next; memo && user->cache_bytes > bytes;
         memo = next) {
        next = TAILQ_NEXT(memo, in_age);
        struct version *version = memo->version;
        memo_free(user, memo);
        version_free_if_unused(version);
        user->daemon->counts.layout_evictions++;
    }
}

void cache_shrink(struct daemon *daemon, uint64_t bytes)
{
    while (daemon->cache.bytes > bytes) {
        FOREACH_USER (user, &daemon->users)
            user->weight = TAILQ_EMPTY(&user->by_age) ? 0 : user->cache_bytes;
        struct user *heaviest = users_take_heaviest(&daemon->users);
        if (!heaviest)
            return;
        uint64_t step = MIN(daemon->cache.bytes - bytes, divide_up(heaviest->cache_bytes, 8));
        cache_shrink_user(heaviest, heaviest->cache_bytes - step);
    }
}
