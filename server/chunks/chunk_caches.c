#include "server/chunks/chunk_caches.h"

#include "proto/util/foreach.h"
#include "proto/wire/segment.h"
#include "server/chunks/chunk_sweep.h"
#include "server/chunks/reach.h"
#include "server/chunks/sweeper.h"
#include "server/os/closer.h"

#define MOST_CACHES 256
#define MOST_CACHES_OF_USER 16
#define FDS_PER_CACHE 8 /* its table and root, and an allowance for control groups */
#define STOP_PATIENCE (2 * SECOND)

struct chunk_cache {
    TAILQ_ENTRY(chunk_cache) in_list;
    uid_t uid;
    struct buffer reach;
    int root; /* held, so that its mount's number is not reused; -1 if it is the daemon's */
    struct sweeper *sweeper;
    struct charge count, fds;
    int64_t used_at;
    uint64_t demand; /* scratch, for share_out */
};

void chunk_caches_init(struct chunk_caches *caches, const struct options *options,
                       const struct budget *budget)
{
    *caches = (struct chunk_caches){.options = options, .budget = budget};
    TAILQ_INIT(&caches->active);
    TAILQ_INIT(&caches->retired);
}

static void retire(struct chunk_caches *caches, struct chunk_cache *cache)
{
    sweeper_retire(cache->sweeper);
    if (cache->root >= 0)
        closer_release(cache->root);
    TAILQ_REMOVE(&caches->active, cache, in_list);
    TAILQ_INSERT_TAIL(&caches->retired, cache, in_list);
}

static void forget(struct chunk_caches *caches, struct chunk_cache *cache)
{
    TAILQ_REMOVE(&caches->retired, cache, in_list);
    charge_refund(&cache->count);
    charge_refund(&cache->fds);
    buffer_deinit(&cache->reach);
    free(cache);
}

static void reap(struct chunk_caches *caches, int64_t patience)
{
    FOREACH (cache, &caches->retired, in_list) {
        uint64_t n_evicted = sweeper_count_evictions(cache->sweeper);
        if (sweeper_free(cache->sweeper, patience)) {
            caches->n_evicted += n_evicted;
            forget(caches, cache);
        }
    }
}

void chunk_caches_deinit(struct chunk_caches *caches)
{
    FOREACH (cache, &caches->active, in_list)
        retire(caches, cache);
    reap(caches, STOP_PATIENCE);
    FOREACH (cache, &caches->retired, in_list)
        forget(caches, cache); /* its thread is stuck, and ends with the process */
}

static uint64_t resident_bytes(const struct chunk_cache *cache)
{
    return chunk_table_resident_bytes(sweeper_table(cache->sweeper));
}

/* Each may double before the next tick. If not all can, those that have the most give way. */
static void share_out(struct chunk_caches *caches)
{
    uint64_t n = 0, level = 0, given = 0;
    FOREACH (cache, &caches->active, in_list)
        n++;
    caches->resident_bytes = 0;
    FOREACH (cache, &caches->active, in_list) {
        uint64_t bytes = resident_bytes(cache);
        caches->resident_bytes += bytes;
        cache->demand = 2 * bytes + caches->allowance / 4 / n;
    }
    for (uint64_t n_unmet = n; n_unmet > 0 && caches->allowance - given >= n_unmet;) {
        level += (caches->allowance - given) / n_unmet;
        given = n_unmet = 0;
        FOREACH (cache, &caches->active, in_list) {
            given += MIN(cache->demand, level);
            n_unmet += cache->demand > level;
        }
    }
    FOREACH (cache, &caches->active, in_list)
        sweeper_allow(cache->sweeper, MIN(cache->demand, level) + (caches->allowance - given) / n);
}

void chunk_caches_allow(struct chunk_caches *caches, uint64_t free_bytes)
{
    uint64_t named = caches->options->chunk_cache;
    caches->allowance = named == CHUNK_CACHE_BY_MEMORY ? free_bytes : named;
    share_out(caches);
}

static struct chunk_cache *find(struct chunk_caches *caches, struct bytes reach)
{
    FOREACH (cache, &caches->active, in_list)
        if (cache->reach.size == reach.size &&
            memcmp(cache->reach.data, reach.data, reach.size) == 0)
            return cache;
    return NULL;
}

/* A user who has too many loses the one that was joined longest ago, and goes without for now. */
static bool has_room_for_another(struct chunk_caches *caches,
                                 const struct chunk_applicant *applicant)
{
    const struct budget *budget = caches->budget;
    uint64_t most = MIN(MOST_CACHES, budget->max_fds / 8 / FDS_PER_CACHE);
    if (budget->held.chunk_caches < most && applicant->account->chunk_caches < MOST_CACHES_OF_USER)
        return true;
    FOREACH (cache, &caches->active, in_list) {
        if (cache->uid == applicant->uid) {
            retire(caches, cache);
            break;
        }
    }
    return false;
}

static struct chunk_cache *add(struct chunk_caches *caches, const struct chunk_applicant *applicant,
                               struct buffer *reach)
{
    const struct options *options = caches->options;
    struct chunk_cache *cache =
        has_room_for_another(caches, applicant) ? malloc(sizeof *cache) : NULL;
    if (!cache)
        return NULL;
    bool has_own_root = is_own_root(applicant->fds[0]);
    uint64_t most_bytes = options->chunk_cache == CHUNK_CACHE_BY_MEMORY
                              ? caches->budget->memory - caches->budget->reserve
                              : options->chunk_cache;
    /* A shared daemon looks at no path that a user gives it. */
    struct sweeper *sweeper = sweeper_start(most_bytes, has_own_root && !options->is_shared);
    if (!sweeper) {
        free(cache);
        return NULL;
    }
    *cache = (struct chunk_cache){.uid = applicant->uid,
                                  .reach = *reach,
                                  .root = has_own_root ? -1 : applicant->fds[0],
                                  .sweeper = sweeper};
    *reach = (struct buffer){0};
    if (!has_own_root)
        applicant->fds[0] = -1;
    CHARGE(&cache->count, applicant->account, chunk_caches, 1);
    CHARGE(&cache->fds, applicant->account, fds, FDS_PER_CACHE);
    TAILQ_INSERT_TAIL(&caches->active, cache, in_list);
    return cache;
}

int chunk_caches_join(struct chunk_caches *caches, const struct chunk_applicant *applicant,
                      size_t *index_bytes)
{
    struct buffer reach = {0};
    struct chunk_cache *cache = NULL;
    if (reach_describe(&reach, applicant->socket, applicant->fds[0], applicant->rights) &&
        !(cache = find(caches, buffer_bytes(&reach))))
        cache = add(caches, applicant, &reach);
    buffer_deinit(&reach);
    if (!cache)
        return -1;
    cache->used_at = monotonic_ns();
    TAILQ_REMOVE(&caches->active, cache, in_list);
    TAILQ_INSERT_TAIL(&caches->active, cache, in_list);
    share_out(caches);
    sweeper_add_reader(cache->sweeper, applicant->fds + 1, applicant->n_fds - 1);
    const struct chunk_table *table = sweeper_table(cache->sweeper);
    *index_bytes = chunk_index_bytes(table->n_slots);
    return segment_reopen(table->fd, O_RDWR);
}

void chunk_caches_tick(struct chunk_caches *caches, int64_t now)
{
    int64_t patience = (int64_t)caches->options->idle_close;
    reap(caches, 0);
    FOREACH (cache, &caches->active, in_list) {
        struct chunk_header *header = sweeper_table(cache->sweeper)->header;
        if (atomic_exchange(&header->is_in_use, false))
            cache->used_at = now;
        if ((patience > 0 && now - cache->used_at > patience) ||
            header->next_page > CHUNK_TABLE_PAGES / 2)
            retire(caches, cache);
    }
}

uint64_t chunk_caches_charged_bytes(const struct chunk_caches *caches)
{
    return caches->options->chunk_cache == CHUNK_CACHE_BY_MEMORY
               ? MIN(caches->resident_bytes, caches->budget->memory)
               : 0;
}

struct chunk_figures chunk_caches_measure(const struct chunk_caches *caches)
{
    struct chunk_figures figures = {.n_evicted = caches->n_evicted,
                                    .limit = TAILQ_EMPTY(&caches->active) ? caches->allowance : 0};
    FOREACH (cache, &caches->active, in_list) {
        int64_t n_pages = sweeper_table(cache->sweeper)->header->n_pages;
        figures.bytes += MIN((uint64_t)MAX(n_pages, 0) * CHUNK_PAGE_BYTES, resident_bytes(cache));
        figures.limit += sweeper_limit(cache->sweeper);
        figures.n_evicted += sweeper_count_evictions(cache->sweeper);
    }
    FOREACH (cache, &caches->retired, in_list)
        figures.n_evicted += sweeper_count_evictions(cache->sweeper);
    return figures;
}

void chunk_caches_drop_version(struct chunk_caches *caches, uid_t uid, const struct stamp *stamp)
{
    FOREACH (cache, &caches->active, in_list)
        if (cache->uid == uid)
            sweeper_drop(cache->sweeper, chunk_origin_of(stamp), false);
}

void chunk_caches_evict(struct chunk_caches *caches, uid_t uid, const struct stamp *file)
{
    FOREACH (cache, &caches->active, in_list) {
        if (cache->uid == uid && file)
            sweeper_drop(cache->sweeper,
                         (struct chunk_origin){chunk_origin_of(file).file, ANY_VERSION}, true);
        else if (cache->uid == uid)
            retire(caches, cache);
    }
}

bool chunk_caches_have_evicted(struct chunk_caches *caches, const uid_t *uid)
{
    reap(caches, 0);
    FOREACH (cache, &caches->retired, in_list)
        if (!uid || cache->uid == *uid)
            return false;
    FOREACH (cache, &caches->active, in_list)
        if ((!uid || cache->uid == *uid) && sweeper_has_urgent_work(cache->sweeper))
            return false;
    return true;
}
