#include "client/ctl/figure_rows.h"

#include <string.h>

#define ROW(figure, ...)                                                                           \
    {                                                                                              \
        .name = #figure, __VA_ARGS__                                                               \
    }

const struct figure_row figure_rows[] = {
    ROW(reads, .heading = "Reads"),
    ROW(direct_reads, .sample = "reads_total{way=\"direct\"}",
        "Successful reads, by who decoded them"),
    ROW(served_reads, .sample = "reads_total{way=\"served\"}"),
    ROW(failed_reads, .sample = "failed_reads_total", "Reads that returned an error"),
    ROW(read_bytes, .sample = "read_bytes_total", "Bytes delivered to programs"),

    ROW(latency_p50_seconds, .sample = "read_duration_seconds{quantile=\"0.5\"}",
        "Duration of successful reads since the start, from a sample", .heading = "Latency"),
    ROW(latency_p90_seconds, .sample = "read_duration_seconds{quantile=\"0.9\"}"),
    ROW(latency_p99_seconds, .sample = "read_duration_seconds{quantile=\"0.99\"}"),
    ROW(latency_p999_seconds, .sample = "read_duration_seconds{quantile=\"0.999\"}"),
    ROW(latency_sum_seconds, .sample = "read_duration_seconds_sum"),
    ROW(latency_count, .sample = "read_duration_seconds_count"),

    ROW(hit_rate, .sample = "file_hit_ratio",
        "Share of reads since the start that needed no H5Fopen", .heading = "Files"),
    ROW(file_hits, .sample = "file_hits_total", "Reads that needed no H5Fopen"),
    ROW(file_misses, .sample = "file_misses_total", "H5Fopen calls"),
    ROW(open_files, .sample = "open_files", "Files open now", .limit = "max_files"),
    ROW(max_files, .sample = "max_files", "The most files that are kept open"),
    ROW(metadata_cache_hit_rate, .sample = "metadata_cache_hit_ratio",
        "Hit rate of the metadata caches of libhdf5 since the start"),

    ROW(layout_hit_rate, .sample = "layout_hit_ratio",
        "Share of questions since the start that the layout cache answered", .heading = "Layouts"),
    ROW(layout_hits, .sample = "layout_hits_total", "Questions that the layout cache answered"),
    ROW(layout_misses, .sample = "layout_misses_total",
        "Questions about metadata that needed a worker"),
    ROW(layout_evictions, .sample = "layout_evictions_total", "Answers dropped for lack of memory"),

    ROW(evictions, .heading = "Closed files"),
    ROW(evictions_for_max_files, .sample = "evictions_total{cause=\"max_files\"}",
        "Files closed for lack of room"),
    ROW(evictions_for_memory, .sample = "evictions_total{cause=\"memory\"}"),
    ROW(evictions_for_descriptors, .sample = "evictions_total{cause=\"descriptors\"}"),
    ROW(idle_closes, .sample = "closes_total{cause=\"idle\"}",
        "Files closed though there was room"),
    ROW(requested_closes, .sample = "closes_total{cause=\"request\"}"),

    ROW(invalidations, .heading = "Outdated files"),
    ROW(invalidations_for_change, .sample = "invalidations_total{cause=\"change\"}",
        "Versions of files that were dropped as outdated"),
    ROW(invalidations_for_deletion, .sample = "invalidations_total{cause=\"deletion\"}"),
    ROW(invalidations_for_writer, .sample = "invalidations_total{cause=\"writer\"}"),

    ROW(rss_bytes, .sample = "memory_bytes", "Summed PSS of all processes, plus shared segments",
        .limit = "memory_budget_bytes", .heading = "Memory"),
    ROW(layout_bytes, .sample = "layout_cache_bytes", "Size of the layout cache",
        .limit = "memory_budget_bytes"),
    ROW(memory_budget_bytes, .sample = "memory_budget_bytes", "The memory budget"),

    ROW(workers, .sample = "workers", "Workers in service", .heading = "Daemon"),
    ROW(worker_restarts, .sample = "worker_restarts_total", "Workers replaced, for any reason"),
    ROW(users, .sample = "users", "Users with a connection, a worker or anything cached"),
    ROW(connections, .sample = "connections", "Connections now"),
    ROW(uptime_seconds, .sample = "uptime_seconds", "Time since the start"),
    {0},
};

const struct figure_row *figure_row_find(const char *name)
{
    for (const struct figure_row *row = figure_rows; row->name; row++)
        if (strcmp(row->name, name) == 0)
            return row;
    return NULL;
}
