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

void stats_write(struct writer *writer, struct daemon *daemon)
{
    const struct counts *counts = &daemon->counts;
    uint64_t readers[N_READER_COUNTERS];
    sum_readers(daemon, readers);
    uint64_t reads = readers[COUNT_DIRECT_READS] + readers[COUNT_SERVED_READS];
    uint64_t hits = reads - MIN(reads, readers[COUNT_COLD_READS]);

    /* One row for each figure. With `is_share`, it is given as a share of the reads. */
    const struct {
        const char *name;
        uint64_t value;
        bool is_share;
    } rows[] = {
        {"reads", reads, false},                              /* that succeeded */
        {"hit_rate", hits, true},                             /* needed no H5Fopen */
        {"open_files", daemon->handles.n_open, false},        /* held by workers now */
        {"file_hits", hits, false},                           /* reads with no H5Fopen */
        {"file_misses", counts->file_misses, false},          /* H5Fopen calls */
        {"evictions", counts->evictions, false},              /* files closed to make room */
        {"direct_reads", readers[COUNT_DIRECT_READS], false}, /* by readers themselves */
        {"served_reads", readers[COUNT_SERVED_READS], false}, /* by H5Dread in a worker */
        {"failed_reads", readers[COUNT_FAILED_READS], false}, /* not among `reads` */
        {"read_bytes", readers[COUNT_BYTES_READ], false},     /* delivered to programs */
        {"layout_hits", counts->layout_hits, false},          /* answered from the cache */
        {"layout_misses", counts->layout_misses, false},      /* needed a worker */
        {"layout_bytes", daemon->cache.bytes, false},         /* the size of that cache */
        {"invalidations", counts->invalidations, false},      /* versions of changed files */
        {"worker_restarts", counts->worker_restarts, false},  /* for any reason */
        {"rss_bytes", budget_resident_bytes(daemon), false},  /* summed PSS and segments */
        {"memory_budget_bytes", daemon->options.memory, false},
        {"max_files", daemon->options.max_files, false},
        {"workers", daemon->owner.n_workers, false},   /* in service */
        {"connections", daemon->connections.n, false}, /* with the one that asks */
        {"uptime_seconds", (uint64_t)((monotonic_ns() - daemon->started_at) / SECOND), false},
    };
    write_map(writer, LENGTH(rows));
    for (size_t i = 0; i < LENGTH(rows); i++) {
        write_word(writer, rows[i].name);
        if (rows[i].is_share)
            write_double(writer, reads ? (double)rows[i].value / (double)reads : 0);
        else
            write_uint(writer, rows[i].value);
    }
}
