#include <string.h>

#include "client/ctl/activity.h"
#include "client/ctl/columns.h"
#include "client/ctl/figures.h"
#include "client/ctl/units.h"

#define GAP "   "
#define TABLE_HEAD_LINES 2 /* an empty one, and the titles */

/* Phrases that wrap as wholes. */
struct summary {
    FILE *stream;
    size_t width, column, n_lines;
};

static void end_line(struct summary *summary)
{
    fputc('\n', summary->stream);
    summary->column = 0;
    summary->n_lines++;
}

static void say(struct summary *summary, const char *label, const json_t *object, const char *key,
                const char *limit)
{
    const json_t *value = json_object_get(object, key);
    char phrase[160];
    snprintf(phrase, sizeof phrase, "%s %s%s%s", label,
             json_is_number(value) ? format_named(key, json_number_value(value)).text : "-",
             limit ? " of " : "", limit ? format_named(limit, figure(object, limit)).text : "");
    if (summary->column > 0 && summary->column + strlen(GAP) + strlen(phrase) > summary->width)
        end_line(summary);
    summary->column += (size_t)fprintf(summary->stream, "%s%s", summary->column ? GAP : "", phrase);
}

static size_t print_summary(FILE *stream, const json_t *report, size_t width)
{
    struct summary summary = {.stream = stream, .width = width};
    const json_t *figures = json_object_get(report, "stats");
    say(&summary, "h5cached up", figures, "uptime_seconds", NULL);
    say(&summary, "memory", figures, "rss_bytes", "memory_budget_bytes");
    say(&summary, "files", figures, "open_files", "max_files");
    say(&summary, "workers", figures, "workers", NULL);
    end_line(&summary);
    say(&summary, "reads", report, "reads_per_second", NULL);
    say(&summary, "data", report, "read_bytes_per_second", NULL);
    say(&summary, "hit rate", report, "hit_rate", NULL);
    say(&summary, "served", report, "served_reads_per_second", NULL);
    say(&summary, "failed", report, "failed_reads_per_second", NULL);
    end_line(&summary);
    say(&summary, "opens", report, "file_misses_per_second", NULL);
    say(&summary, "evictions", report, "evictions_per_second", NULL);
    say(&summary, "invalidations", report, "invalidations_per_second", NULL);
    end_line(&summary);
    say(&summary, "since the start: hit rate", figures, "hit_rate", NULL);
    say(&summary, "median", figures, "latency_p50_seconds", NULL);
    say(&summary, "p99", figures, "latency_p99_seconds", NULL);
    end_line(&summary);
    return summary.n_lines;
}

void activity_print(FILE *stream, const json_t *report, size_t width, size_t height)
{
    static const struct column client_columns[] = {
        {"PID", "pid", 7},
        {"READS", "reads_per_second", 10},
        {"DATA", "read_bytes_per_second", 12},
        {"USER", "user", -8},
        {"TOTAL", "reads", 10},
        {"FAILED", "failed_reads", 6},
        {"COMMAND", "command", 0},
        {0},
    };
    static const struct column file_columns[] = {
        {"HITS", "hits_per_second", 10},
        {"TOTAL", "hits", 10},
        {"MEMORY", "memory_bytes", 10},
        {"FILE", "path", 0},
        {0},
    };
    const json_t *clients = json_object_get(report, "clients");
    const json_t *files = json_object_get(report, "files");
    size_t used = print_summary(stream, report, width) + 2 * TABLE_HEAD_LINES;
    size_t room = height - MIN(height, used);
    /* Each table has half of the room, and what the other leaves. */
    size_t n_clients =
        MIN(json_array_size(clients), room - MIN(json_array_size(files), room - room / 2));
    fputc('\n', stream);
    columns_print(stream, client_columns, clients, n_clients, width);
    fputc('\n', stream);
    columns_print(stream, file_columns, files, room - n_clients, width);
}
