#include "server/stats.h"

#include "server/daemon.h"

void stats_add_page(uint64_t *totals, const struct counter_page *page)
{
    for (size_t i = 0; i < N_READER_COUNTERS; i++)
        totals[i] += atomic_load_explicit(&page->counts[i], memory_order_relaxed);
}

static void sum_readers(const struct daemon *daemon, uint64_t *totals)
{
    memcpy(totals, daemon->counts.of_readers, sizeof daemon->counts.of_readers);
    const struct connection *connection;
    TAILQ_FOREACH (connection, &daemon->connections.all, in_daemon)
        if (connection->counters)
            stats_add_page(totals, connection->counters);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static uint64_t sum(const uint64_t *values, size_t n)
{
    uint64_t total = 0;
    for (size_t i = 0; i < n; i++)
        total += values[i];
    return total;
}

/* In seconds: the middle of the bucket that holds it. */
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

void stats_write(struct buffer *out, struct daemon *daemon)
{
    const struct counts *counts = &daemon->counts;
    uint64_t readers[N_READER_COUNTERS];
    sum_readers(daemon, readers);
    const uint64_t *buckets = &readers[COUNT_FIRST_LATENCY_BUCKET];
    uint64_t reads = readers[COUNT_DIRECT_READS] + readers[COUNT_SERVED_READS];
    uint64_t hits = reads - MIN(reads, readers[COUNT_COLD_READS]);
    uint64_t layout_questions = counts->layout_hits + counts->layout_misses;

    const struct {
        const char *name;
        uint64_t value;
    } wholes[] = {
        {"reads", reads},
        {"open_files", daemon->handles.n_open},
        {"file_hits", hits},
        {"file_misses", counts->file_misses},
        {"evictions", sum(counts->closes, CLOSED_WHEN_IDLE)},
        {"evictions_for_max_files", counts->closes[CLOSED_FOR_MAX_FILES]},
        {"evictions_for_memory", counts->closes[CLOSED_FOR_MEMORY]},
        {"evictions_for_descriptors", counts->closes[CLOSED_FOR_DESCRIPTORS]},
        {"idle_closes", counts->closes[CLOSED_WHEN_IDLE]},
        {"requested_closes", counts->closes[CLOSED_ON_REQUEST]},
        {"direct_reads", readers[COUNT_DIRECT_READS]},
        {"served_reads", readers[COUNT_SERVED_READS]},
        {"failed_reads", readers[COUNT_FAILED_READS]},
        {"read_bytes", readers[COUNT_BYTES_READ]},
        {"layout_hits", counts->layout_hits},
        {"layout_misses", counts->layout_misses},
        {"layout_bytes", daemon->cache.bytes},
        {"layout_evictions", counts->layout_evictions},
        {"invalidations", sum(counts->invalidations, N_INVALIDATION_CAUSES)},
        {"invalidations_for_change", counts->invalidations[INVALID_FOR_CHANGE]},
        {"invalidations_for_deletion", counts->invalidations[INVALID_FOR_DELETION]},
        {"invalidations_for_writer", counts->invalidations[INVALID_FOR_WRITER]},
        {"latency_count", sum(buckets, N_LATENCY_BUCKETS)},
        {"worker_restarts", counts->worker_restarts},
        {"rss_bytes", budget_resident_bytes(daemon)},
        {"memory_budget_bytes", daemon->options.memory},
        {"max_files", daemon->options.max_files},
        {"workers", daemon->pool.n_active},
        {"users", table_count(&daemon->users)},
        {"connections", daemon->connections.n},
        {"uptime_seconds", (uint64_t)((monotonic_ns() - daemon->started_at) / SECOND)},
    };
    const struct {
        const char *name;
        double value;
    } fractions[] = {
        {"hit_rate", ratio((double)hits, (double)reads)},
        {"layout_hit_rate", ratio((double)counts->layout_hits, (double)layout_questions)},
        {"metadata_cache_hit_rate",
         ratio((double)counts->metadata_hit_ppm / MILLION, (double)counts->metadata_questions)},
        {"latency_p50_seconds", percentile(buckets, 0.5)},
        {"latency_p90_seconds", percentile(buckets, 0.9)},
        {"latency_p99_seconds", percentile(buckets, 0.99)},
        {"latency_p999_seconds", percentile(buckets, 0.999)},
        {"latency_sum_seconds", (double)readers[COUNT_LATENCY_NS] / SECOND},
    };
    encode_map(out, LENGTH(wholes) + LENGTH(fractions));
    for (size_t i = 0; i < LENGTH(wholes); i++) {
        encode_word(out, wholes[i].name);
        encode_uint(out, wholes[i].value);
    }
    for (size_t i = 0; i < LENGTH(fractions); i++) {
        encode_word(out, fractions[i].name);
        encode_double(out, fractions[i].value);
    }
}
