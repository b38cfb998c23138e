#include "server/session/stats.h"

#include "proto/rpc/figures.h"
#include "server/pool/background_queue.h"

#define COUNT_FIGURE(...) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */
#define ENCODE_WHOLE encode_uint
#define ENCODE_REAL encode_double
#define ENCODE_FIGURE(name, kind, ...) encode_word(out, #name), ENCODE_##kind(out, name);
#define ENCODE_REASON(what, cause, counter, ...)                                                   \
    encode_word(out, #what "_for_" #cause), encode_uint(out, MIN(readers[counter], totals.what));

static double ratio(uint64_t part, uint64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

static uint64_t sum(const uint64_t *values, size_t n)
{
    uint64_t total = 0;
    for (size_t i = 0; i < n; i++)
        total += values[i];
    return total;
}

/* The latency, in seconds, at the middle of the bucket that holds the percentile. */
static double percentile(const uint64_t *buckets, double share)
{
    double wanted = share * (double)sum(buckets, N_LATENCY_BUCKETS), passed = 0;
    for (unsigned i = 0; wanted > 0 && i < N_LATENCY_BUCKETS; i++) {
        passed += (double)buckets[i];
        if (passed >= wanted)
            return (double)(latency_bucket_start(i) + latency_bucket_start(i + 1)) / 2 / SECOND;
    }
    return 0;
}

/* Each figure has a variable of the same name, so the compiler reports a missing or unused one. */
void stats_write(struct buffer *out, const struct sessions *sessions)
{
    struct worker_pool *pool = sessions->pool;
    const struct account *held = &pool->budget->held;
    uint64_t readers[N_READER_COUNTERS];
    sessions_sum_counts(sessions, readers);

    uint64_t direct_reads = readers[COUNT_DIRECT_READS], served_reads = readers[COUNT_SERVED_READS];
    uint64_t reads = direct_reads + served_reads, failed_reads = readers[COUNT_FAILED_READS];
    uint64_t read_bytes = readers[COUNT_BYTES_READ];

    const uint64_t *buckets = &readers[COUNT_FIRST_LATENCY_BUCKET];
    double latency_p50_seconds = percentile(buckets, 0.5);
    double latency_p90_seconds = percentile(buckets, 0.9);
    double latency_p99_seconds = percentile(buckets, 0.99);
    double latency_p999_seconds = percentile(buckets, 0.999);
    double latency_sum_seconds = (double)readers[COUNT_LATENCY_NS] / SECOND;
    /* Clamp the sums: readers keep counting meanwhile, and older libraries overcount. */
    uint64_t latency_count = MIN(sum(buckets, N_LATENCY_BUCKETS), reads);

    uint64_t missed_reads = MIN(reads, readers[COUNT_COLD_READS]);
    uint64_t connector_files = readers[COUNT_CONNECTOR_FILES], backlog = background_length(pool);
    uint64_t native_files =
        sum(&readers[FIRST_NATIVE_REASON], LAST_NATIVE_REASON + 1 - FIRST_NATIVE_REASON);
    const struct {
        uint64_t served, missed, native;
    } totals = {served_reads, missed_reads, native_files};

    uint64_t file_hits = reads - missed_reads;
    uint64_t file_misses = pool->file_misses;
    uint64_t open_files = held->open_files, max_files = pool->options->max_files;
    /* A file that went native is a miss, unless it was to be written, or a read counts as that. */
    uint64_t not_misses = readers[NATIVE_FOR_WRITING] + readers[MISSED_FOR_NATIVE];
    double hit_rate = ratio(file_hits, reads + native_files - MIN(native_files, not_misses));
    double metadata_cache_hit_rate =
        ratio(pool->metadata_hit_ppm, pool->metadata_questions) / MILLION;

    uint64_t layout_hits = pool->cache->hits, layout_misses = pool->cache->misses;
    uint64_t layout_evictions = pool->cache->evictions, layout_bytes = held->cache_bytes;
    uint64_t extras = pool->prefetched, extra_hits = pool->prefetch_hits;
    double layout_hit_rate = ratio(layout_hits, layout_hits + layout_misses);
    uint64_t store_hits = store_hit_count(pool->cache->store) + readers[COUNT_STORE_HITS];

    struct chunk_figures chunks = chunk_caches_measure(&pool->chunks);
    uint64_t chunk_hits = readers[COUNT_CHUNK_HITS], chunk_misses = readers[COUNT_CHUNK_MISSES];
    uint64_t chunk_evictions = readers[COUNT_CHUNK_EVICTIONS] + chunks.n_evicted;
    uint64_t chunk_bytes = chunks.bytes, chunk_limit_bytes = chunks.limit;
    double chunk_hit_rate = ratio(chunk_hits, chunk_hits + chunk_misses);

    uint64_t evictions = sum(pool->closes, CLOSED_WHEN_IDLE);
    uint64_t evictions_for_max_files = pool->closes[CLOSED_FOR_MAX_FILES];
    uint64_t evictions_for_memory = pool->closes[CLOSED_FOR_MEMORY];
    uint64_t evictions_for_descriptors = 0; /* an open file holds no descriptor */
    uint64_t idle_closes = pool->closes[CLOSED_WHEN_IDLE];
    uint64_t requested_closes = pool->closes[CLOSED_ON_REQUEST];

    uint64_t invalidations = sum(pool->invalidations, N_INVALIDATION_CAUSES);
    uint64_t invalidations_for_change = pool->invalidations[INVALID_FOR_CHANGE];
    uint64_t invalidations_for_deletion = pool->invalidations[INVALID_FOR_DELETION];
    uint64_t invalidations_for_writer = pool->invalidations[INVALID_FOR_WRITER];

    bool is_inside = pool->options->chunk_cache == CHUNK_CACHE_BY_MEMORY;
    uint64_t rss_bytes = pool_resident_bytes(pool) + (is_inside ? chunk_bytes : 0);
    uint64_t memory_budget_bytes = pool->budget->memory;
    uint64_t workers = held->workers, worker_restarts = pool->restarts;
    uint64_t users = held->users, connections = held->connections;
    uint64_t uptime_seconds = (uint64_t)((monotonic_ns() - sessions->started_at) / SECOND);

    encode_map(out, FIGURES(NO_ROW, COUNT_FIGURE, COUNT_FIGURE));
    FIGURES(NO_ROW, ENCODE_FIGURE, ENCODE_REASON)
}
