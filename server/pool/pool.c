#include "server/pool/pool.h"

#include <malloc.h>

#include "proto/rpc/counters.h"
#include "proto/rpc/line_page.h"

#define WORTH_FREEING_DIVISOR 32 /* of --memory */

bool pool_init(struct worker_pool *pool, const struct options *options, struct loop *loop,
               struct budget *budget, struct answer_cache *cache)
{
    *pool =
        (struct worker_pool){.options = options, .loop = loop, .budget = budget, .cache = cache};
    chunk_caches_init(&pool->chunks, options, budget);
    pool->swept_at = monotonic_ns();
    TAILQ_INIT(&pool->workers);
    TAILQ_INIT(&pool->handles_by_age);
    /* A fixed threshold keeps large buffers out of the heap, so that freeing gives them back. */
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
    return process_init_self(&pool->self);
}

void pool_deinit(struct worker_pool *pool)
{
    chunk_caches_deinit(&pool->chunks);
    FOREACH_USER (user, &pool->users) {
        partition_shrink(&user->cache, 0);
        user->wanted_workers = 0;
    }
    users_forget_idle(&pool->users);
    assert(TAILQ_EMPTY(&pool->workers) && !pool->handles.first && !pool->users.first);
    process_deinit(&pool->self);
    buffer_deinit(&pool->journal_record);
    parser_deinit(&pool->journal_parser);
}

void pool_measure_self(struct worker_pool *pool)
{
    pool->traffic_at_measure = pool->loop->traffic;
    process_measure(&pool->self);
}

void pool_trim_self(struct worker_pool *pool)
{
    malloc_trim(0);
    pool_measure_self(pool);
}

/* The daemon and its workers map the same libraries, so shared bytes count once. */
uint64_t pool_used_bytes(const struct worker_pool *pool)
{
    const struct account *held = &pool->budget->held;
    uint64_t resident = pool->self.private_bytes, shared = pool->self.shared_bytes;
    FOREACH (worker, &pool->workers, in_pool) {
        resident += worker->process.private_bytes;
        shared = MAX(shared, worker->process.shared_bytes);
    }
    return (resident + shared) / INFLATION + held->segment_bytes + held->catalog_bytes +
           held->connections * HIT_SLOTS_OFFSET + held->lines * sizeof(struct line_page);
}

uint64_t pool_resident_bytes(struct worker_pool *pool)
{
    pool_measure_self(pool);
    if (pool->options->is_shared) /* even the daemon cannot read a confined worker's PSS */
        return pool_used_bytes(pool);
    const struct account *held = &pool->budget->held;
    uint64_t total = held->segment_bytes + held->catalog_bytes + process_pss(&pool->self, true);
    /* Skip measuring a busy worker: its report is outdated, and it may hold its mmap lock. */
    FOREACH (worker, &pool->workers, in_pool)
        total +=
            process_pss(&worker->process, worker->state == WORKER_ACTIVE && !worker->held.load);
    return total;
}

bool pool_is_worth_freeing(const struct worker_pool *pool, uint64_t bytes)
{
    return bytes > pool->budget->memory / WORTH_FREEING_DIVISOR;
}

uint64_t worker_growth(const struct worker *worker)
{
    uint64_t bytes = worker->process.private_bytes;
    return (bytes - MIN(bytes, worker->baseline_bytes)) / INFLATION;
}
