/*
 * The daemon's figures, in the order in which they are shown. A stats reply maps each name to a
 * number. The end of a name gives its unit. docs/daemon.md lists the same names.
 *
 *   GROUP(heading)
 *   FIGURE(name, kind, type, sample, limit, description)
 *   REASON(what, cause, COUNTER, index, phrase)
 *
 * `kind` is WHOLE or REAL. `type` is Prometheus's, and `sample` the metric with its labels; both
 * are NULL for a sum of other samples. Only the first sample of a metric has a type and a
 * description. `limit` names the figure that is its budget, or is NULL.
 *
 * A reason is the figure `what`_for_`cause`: the part of a total that readers count as
 * COUNTER. `index` is its place on the counter page, which the protocol fixes for good. `phrase`
 * explains it in the summary of `h5cctl stats`. The reasons of one list stand together.
 */
#pragma once

#define NO_ROW(...)

#define FIGURES(GROUP, FIGURE, REASON)                                                             \
    GROUP("Reads")                                                                                 \
    FIGURE(reads, WHOLE, NULL, NULL, NULL, NULL)                                                   \
    FIGURE(direct_reads, WHOLE, "counter", "reads_total{way=\"direct\"}", NULL,                    \
           "Successful reads, by who decoded them")                                                \
    FIGURE(served_reads, WHOLE, NULL, "reads_total{way=\"served\"}", NULL, NULL)                   \
    FIGURE(failed_reads, WHOLE, "counter", "failed_reads_total", NULL,                             \
           "Reads that returned an error")                                                         \
    FIGURE(read_bytes, WHOLE, "counter", "read_bytes_total", NULL, "Bytes delivered to programs")  \
    GROUP("Why reads were served")                                                                 \
    REASON(served, request, SERVED_FOR_REQUEST, 169, "the program asked for that")                 \
    REASON(served, filter, SERVED_FOR_FILTER, 170, "a filter that only libhdf5 decodes")           \
    REASON(served, pointers, SERVED_FOR_POINTERS, 171, "variable-length data or references")       \
    REASON(served, numbers, SERVED_FOR_NUMBERS, 172, "numbers in an unusual format")               \
    REASON(served, conversion, SERVED_FOR_CONVERSION, 173, "a conversion that is left to libhdf5") \
    REASON(served, writer, SERVED_FOR_WRITER, 174, "a SWMR writer had the file")                   \
    REASON(served, parts, SERVED_FOR_PARTS, 175, "a family or a split file")                       \
    REASON(served, storage, SERVED_FOR_STORAGE, 176, "unusual storage, such as huge chunks")       \
    GROUP("Why reads missed")                                                                      \
    FIGURE(missed_reads, WHOLE, "counter", "missed_reads_total", NULL,                             \
           "Reads that needed an H5Fopen")                                                         \
    REASON(missed, first_use, MISSED_FOR_FIRST_USE, 177,                                           \
           "the first use of a file, or of a new version of it")                                   \
    REASON(missed, closed_file, MISSED_FOR_CLOSED_FILE, 178,                                       \
           "more was needed of a file that was not open")                                          \
    REASON(missed, writer, MISSED_FOR_WRITER, 179,                                                 \
           "the file was being written, or had just changed")                                      \
    REASON(missed, parts, MISSED_FOR_PARTS, 180,                                                   \
           "a family or a split file, which is never cached")                                      \
    REASON(missed, file_system, MISSED_FOR_FILE_SYSTEM, 181,                                       \
           "a file system on which nothing is cached")                                             \
    REASON(missed, native, MISSED_FOR_NATIVE, 196,                                                 \
           "the program's own libhdf5 had opened the file")                                        \
    GROUP("Programs' opens")                                                                       \
    FIGURE(connector_files, WHOLE, "counter", "connector_files_total", NULL,                       \
           "Files that programs opened under the connector, the patch or the engine")              \
    FIGURE(native_files, WHOLE, "counter", "native_files_total", NULL,                             \
           "Those of them that went to the program's own libhdf5")                                 \
    REASON(native, unknown, NATIVE_FOR_UNKNOWN, 183,                                               \
           "the daemon had yet to learn what was needed")                                          \
    REASON(native, writing, NATIVE_FOR_WRITING, 184, "the program wrote, or opened for writing")   \
    REASON(native, writer, NATIVE_FOR_WRITER, 185,                                                 \
           "the file was being written, had just changed, or cannot be cached where it is")        \
    REASON(native, access, NATIVE_FOR_ACCESS, 186, "another driver, swmr=True or another option")  \
    REASON(native, second_open, NATIVE_FOR_SECOND_OPEN, 187,                                       \
           "the program had the file open twice")                                                  \
    REASON(native, object, NATIVE_FOR_OBJECT, 188,                                                 \
           "a missing or unusual object, or one in another file")                                  \
    REASON(native, call, NATIVE_FOR_CALL, 189, "a call that only libhdf5 answers")                 \
    REASON(native, read, NATIVE_FOR_READ, 190, "a filter, conversion, transform or selection")     \
    REASON(native, small_reads, NATIVE_FOR_SMALL_READS, 191,                                       \
           "many small reads, which libhdf5 buffers")                                              \
    REASON(native, release, NATIVE_FOR_RELEASE, 192,                                               \
           "a release or build of libhdf5 that the connector cannot use")                          \
    REASON(native, not_kept, NATIVE_FOR_NOT_KEPT, 193,                                             \
           "the daemon ends with the command, and its store keeps no attributes")                  \
    REASON(native, no_daemon, NATIVE_FOR_NO_DAEMON, 194, "no daemon answered")                     \
    REASON(native, engine, NATIVE_FOR_ENGINE, 195, "xarray chose its netcdf4 engine")              \
    FIGURE(backlog, WHOLE, "gauge", "backlog", NULL,                                               \
           "Requests to learn about a file that the daemon has yet to finish")                     \
    GROUP("Latency")                                                                               \
    FIGURE(latency_p50_seconds, REAL, "summary", "read_duration_seconds{quantile=\"0.5\"}", NULL,  \
           "Duration of successful reads since the start, from a sample")                          \
    FIGURE(latency_p90_seconds, REAL, NULL, "read_duration_seconds{quantile=\"0.9\"}", NULL, NULL) \
    FIGURE(latency_p99_seconds, REAL, NULL, "read_duration_seconds{quantile=\"0.99\"}", NULL,      \
           NULL)                                                                                   \
    FIGURE(latency_p999_seconds, REAL, NULL, "read_duration_seconds{quantile=\"0.999\"}", NULL,    \
           NULL)                                                                                   \
    FIGURE(latency_sum_seconds, REAL, NULL, "read_duration_seconds_sum", NULL, NULL)               \
    FIGURE(latency_count, WHOLE, NULL, "read_duration_seconds_count", NULL, NULL)                  \
    GROUP("Files")                                                                                 \
    FIGURE(hit_rate, REAL, "gauge", "file_hit_ratio", NULL,                                        \
           "Share of reads and native opens since the start that needed no H5Fopen")               \
    FIGURE(file_hits, WHOLE, "counter", "file_hits_total", NULL, "Reads that needed no H5Fopen")   \
    FIGURE(file_misses, WHOLE, "counter", "file_misses_total", NULL, "H5Fopen calls")              \
    FIGURE(open_files, WHOLE, "gauge", "open_files", "max_files", "Files open now")                \
    FIGURE(max_files, WHOLE, "gauge", "max_files", NULL, "The most files that are kept open")      \
    FIGURE(metadata_cache_hit_rate, REAL, "gauge", "metadata_cache_hit_ratio", NULL,               \
           "Hit rate of the metadata caches of libhdf5 since the start")                           \
    GROUP("Layouts")                                                                               \
    FIGURE(layout_hit_rate, REAL, "gauge", "layout_hit_ratio", NULL,                               \
           "Share of questions since the start that the layout cache answered")                    \
    FIGURE(layout_hits, WHOLE, "counter", "layout_hits_total", NULL,                               \
           "Questions that the layout cache answered")                                             \
    FIGURE(layout_misses, WHOLE, "counter", "layout_misses_total", NULL,                           \
           "Questions about metadata that needed a worker")                                        \
    FIGURE(layout_evictions, WHOLE, "counter", "layout_evictions_total", NULL,                     \
           "Answers dropped for lack of memory")                                                   \
    FIGURE(store_hits, WHOLE, "counter", "store_hits_total", NULL,                                 \
           "Questions that were answered by what the store had on disk")                           \
    FIGURE(extras, WHOLE, "counter", "extras_total", NULL, "Answers that workers prefetched")      \
    FIGURE(extra_hits, WHOLE, "counter", "extra_hits_total", NULL,                                 \
           "Questions that a prefetched answer met or spared")                                     \
    GROUP("Chunks")                                                                                \
    FIGURE(chunk_hit_rate, REAL, "gauge", "chunk_hit_ratio", NULL,                                 \
           "Share of the chunks looked for since the start that the chunk cache had")              \
    FIGURE(chunk_hits, WHOLE, "counter", "chunk_hits_total", NULL,                                 \
           "Reads of a chunk, or of part of one, from the chunk cache")                            \
    FIGURE(chunk_misses, WHOLE, "counter", "chunk_misses_total", NULL,                             \
           "Chunks that were worth caching, and had to be decoded")                                \
    FIGURE(chunk_evictions, WHOLE, "counter", "chunk_evictions_total", NULL,                       \
           "Chunks dropped for lack of room")                                                      \
    FIGURE(chunk_bytes, WHOLE, "gauge", "chunk_cache_bytes", "chunk_limit_bytes",                  \
           "Size of the chunk cache")                                                              \
    FIGURE(chunk_limit_bytes, WHOLE, "gauge", "chunk_cache_limit_bytes", NULL,                     \
           "The most that the chunk cache may take now")                                           \
    GROUP("Closed files")                                                                          \
    FIGURE(evictions, WHOLE, NULL, NULL, NULL, NULL)                                               \
    FIGURE(evictions_for_max_files, WHOLE, "counter", "evictions_total{cause=\"max_files\"}",      \
           NULL, "Files closed for lack of room")                                                  \
    FIGURE(evictions_for_memory, WHOLE, NULL, "evictions_total{cause=\"memory\"}", NULL, NULL)     \
    FIGURE(evictions_for_descriptors, WHOLE, NULL, "evictions_total{cause=\"descriptors\"}", NULL, \
           NULL)                                                                                   \
    FIGURE(idle_closes, WHOLE, "counter", "closes_total{cause=\"idle\"}", NULL,                    \
           "Files closed though there was room")                                                   \
    FIGURE(requested_closes, WHOLE, NULL, "closes_total{cause=\"request\"}", NULL, NULL)           \
    GROUP("Outdated files")                                                                        \
    FIGURE(invalidations, WHOLE, NULL, NULL, NULL, NULL)                                           \
    FIGURE(invalidations_for_change, WHOLE, "counter", "invalidations_total{cause=\"change\"}",    \
           NULL, "Versions of files that were dropped as outdated")                                \
    FIGURE(invalidations_for_deletion, WHOLE, NULL, "invalidations_total{cause=\"deletion\"}",     \
           NULL, NULL)                                                                             \
    FIGURE(invalidations_for_writer, WHOLE, NULL, "invalidations_total{cause=\"writer\"}", NULL,   \
           NULL)                                                                                   \
    GROUP("Memory")                                                                                \
    FIGURE(rss_bytes, WHOLE, "gauge", "memory_bytes", "memory_budget_bytes",                       \
           "Summed PSS of all processes, plus shared segments")                                    \
    FIGURE(layout_bytes, WHOLE, "gauge", "layout_cache_bytes", "memory_budget_bytes",              \
           "Size of the layout cache")                                                             \
    FIGURE(memory_budget_bytes, WHOLE, "gauge", "memory_budget_bytes", NULL, "The memory budget")  \
    GROUP("Daemon")                                                                                \
    FIGURE(workers, WHOLE, "gauge", "workers", NULL, "Workers in service")                         \
    FIGURE(worker_restarts, WHOLE, "counter", "worker_restarts_total", NULL,                       \
           "Workers replaced, for any reason")                                                     \
    FIGURE(users, WHOLE, "gauge", "users", NULL,                                                   \
           "Users with a connection, a worker or anything cached")                                 \
    FIGURE(connections, WHOLE, "gauge", "connections", NULL, "Connections now")                    \
    FIGURE(uptime_seconds, WHOLE, "gauge", "uptime_seconds", NULL, "Time since the start")
