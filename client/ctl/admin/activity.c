#include "client/ctl/admin/activity.h"

#include <inttypes.h>

#include "client/ctl/admin/daemon_figures.h"
#include "client/ctl/admin/daemon_lists.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/tabulate.h"

/* Listing all files is costly, but only a full listing shows which files have gone. */
#define SAMPLES_PER_FULL_LISTING 64
/* FILES_RECENT reaches a little further back than this. */
#define RECENT_SECONDS 8
#define GAP "   "
#define TABLE_HEAD_LINES 2 /* an empty line, and the titles */

/* A file or client, with its gain since the previous sample. */
struct ranked_item {
    void *item; /* a known_file, or the JSON row of a client */
    double gain, total;
};

/* A counter restarts from zero when the daemon restarts, or has forgotten a file. */
static double gain(double now, double before)
{
    return now >= before ? now - before : now;
}

static json_t *per_second(double amount, double seconds)
{
    return json_real(seconds > 0 ? amount / seconds : 0);
}

static int busiest_first(const void *left, const void *right)
{
    const struct ranked_item *a = left, *b = right;
    if (a->gain != b->gain)
        return a->gain > b->gain ? -1 : 1;
    return (a->total < b->total) - (a->total > b->total);
}

static void put_rates(json_t *report, const json_t *now, const json_t *before, double seconds)
{
    static const char *const rates[][2] = {
        {"reads", "reads_per_second"},
        {"read_bytes", "read_bytes_per_second"},
        {"served_reads", "served_reads_per_second"},
        {"failed_reads", "failed_reads_per_second"},
        {"file_misses", "file_misses_per_second"},
        {"evictions", "evictions_per_second"},
        {"invalidations", "invalidations_per_second"},
        {"chunk_evictions", "chunk_evictions_per_second"},
    };
    for (size_t i = 0; i < LENGTH(rates); i++)
        json_put(report, rates[i][1],
                 per_second(gain(figure(now, rates[i][0]), figure(before, rates[i][0])), seconds));
    double reads = gain(figure(now, "reads"), figure(before, "reads"));
    /* A reader counts a read just before it counts its miss, so the hits can step back. */
    double hits = MAX(figure(now, "file_hits") - figure(before, "file_hits"), 0);
    json_put(report, "hit_rate", reads > 0 ? json_real(MIN(hits / reads, 1)) : json_null());
    double chunk_hits = gain(figure(now, "chunk_hits"), figure(before, "chunk_hits"));
    double chunks = chunk_hits + gain(figure(now, "chunk_misses"), figure(before, "chunk_misses"));
    json_put(report, "chunk_hit_rate", chunks > 0 ? json_real(chunk_hits / chunks) : json_null());
}

/* Ranks files by their new hits. Stores each file's hits in `noted`, which may be `before`. */
static json_t *rank_files(const known_files *files, const json_t *before, json_t *noted,
                          double seconds, size_t most)
{
    struct ranked_item *ranks = allocated(calloc(files->count + 1, sizeof *ranks));
    for (size_t i = 0; i < files->count; i++) {
        struct known_file *file = &files->items[i];
        char key[64];
        snprintf(key, sizeof key, "%x %" PRIx64 " %" PRIx64, file->uid, file->id.device,
                 file->id.inode);
        double hits = (double)file->hits, earlier = file->age < seconds ? 0 : figure(before, key);
        ranks[i] = (struct ranked_item){file, gain(hits, earlier), hits};
        json_put(noted, key, json_real(hits));
    }
    qsort(ranks, files->count, sizeof *ranks, busiest_first);
    json_t *rows = allocated(json_array());
    for (size_t i = 0; i < MIN(files->count, most) && ranks[i].gain > 0 && seconds > 0; i++) {
        json_t *row = json_from_known_file(ranks[i].item);
        json_put(row, "hits_per_second", per_second(ranks[i].gain, seconds));
        json_push(rows, row);
    }
    free(ranks);
    return rows;
}

/* A client's counts fall when one of its connections ends, so clamp the gain at 0. */
static double client_gain(const json_t *row, const json_t *before, const char *key)
{
    return MAX(figure(row, key) - figure(before, key), 0);
}

static json_t *rank_clients(const known_clients *clients, const json_t *before, json_t *noted,
                            double seconds)
{
    struct ranked_item *ranks = allocated(calloc(clients->count + 1, sizeof *ranks));
    json_t *rows = allocated(json_array());
    for (size_t i = 0; i < clients->count; i++) {
        const struct known_client *client = &clients->items[i];
        char key[32];
        snprintf(key, sizeof key, "%d %u", client->pid, client->uid);
        json_t *row = json_from_known_client(client);
        json_put(row, "connections", json_from_unsigned(client->n_connections));
        json_put(row, "reads", json_from_unsigned(client->reads));
        json_put(row, "read_bytes", json_from_unsigned(client->bytes));
        json_put(row, "failed_reads", json_from_unsigned(client->failed_reads));
        json_put(row, "age_seconds", json_real(client->age));
        const json_t *earlier = json_object_get(before, key);
        ranks[i] =
            (struct ranked_item){row, client_gain(row, earlier, "reads"), (double)client->reads};
        json_put(row, "reads_per_second", per_second(ranks[i].gain, seconds));
        json_put(row, "read_bytes_per_second",
                 per_second(client_gain(row, earlier, "read_bytes"), seconds));
        json_put(noted, key, json_incref(row));
    }
    qsort(ranks, clients->count, sizeof *ranks, busiest_first);
    for (size_t i = 0; i < clients->count; i++)
        json_push(rows, ranks[i].item);
    free(ranks);
    return rows;
}

json_t *activity_sample(struct activity *activity, h5c_client *client, size_t most_files)
{
    struct activity next = {.sampled_at = monotonic_ns(), .n_samples = activity->n_samples + 1};
    double seconds =
        activity->n_samples ? (double)(next.sampled_at - activity->sampled_at) / SECOND : 0;
    bool in_full = activity->n_samples % SAMPLES_PER_FULL_LISTING == 0 || seconds > RECENT_SECONDS;
    known_files files = {0};
    known_clients clients = {0};
    json_t *report = NULL;
    next.figures = figures_fetch(client);
    if (next.figures && known_clients_fetch(client, &clients) == H5C_OK &&
        known_files_fetch(client, in_full ? FILES_KNOWN : FILES_RECENT, &files) == H5C_OK) {
        next.file_hits = allocated(in_full ? json_object() : json_incref(activity->file_hits));
        next.client_counts = allocated(json_object());
        report = allocated(json_object());
        json_put(report, "interval_seconds", json_real(seconds));
        put_rates(report, next.figures, activity->figures, seconds);
        json_put(report, "stats", json_incref(next.figures));
        json_put(report, "files",
                 rank_files(&files, activity->file_hits, next.file_hits, seconds, most_files));
        json_put(report, "clients",
                 rank_clients(&clients, activity->client_counts, next.client_counts, seconds));
        activity_deinit(activity);
        *activity = next;
    } else {
        activity_deinit(&next);
    }
    known_files_deinit(&files);
    vector_deinit(&clients);
    return report;
}

void activity_deinit(struct activity *activity)
{
    json_decref(activity->figures);
    json_decref(activity->file_hits);
    json_decref(activity->client_counts);
}

/* Wraps lines between phrases, never inside one. */
struct phrase_wrapper {
    FILE *stream;
    size_t width, column, n_lines;
};

static void end_line(struct phrase_wrapper *summary)
{
    fputc('\n', summary->stream);
    summary->column = 0;
    summary->n_lines++;
}

static void say(struct phrase_wrapper *summary, const char *label, const json_t *object,
                const char *key, const char *limit)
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
    struct phrase_wrapper summary = {.stream = stream, .width = width};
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
    say(&summary, "chunks", figures, "chunk_bytes", "chunk_limit_bytes");
    say(&summary, "chunk hit rate", report, "chunk_hit_rate", NULL);
    say(&summary, "chunk evictions", report, "chunk_evictions_per_second", NULL);
    end_line(&summary);
    say(&summary, "since the start: hit rate", figures, "hit_rate", NULL);
    say(&summary, "median", figures, "latency_p50_seconds", NULL);
    say(&summary, "p99", figures, "latency_p99_seconds", NULL);
    end_line(&summary);
    return summary.n_lines;
}

void activity_print(FILE *stream, const json_t *report, size_t width, size_t height)
{
    static const struct text_column client_columns[] = {
        {"PID", "pid", 7},
        {"READS", "reads_per_second", 10},
        {"DATA", "read_bytes_per_second", 12},
        {"USER", "user", -8},
        {"TOTAL", "reads", 10},
        {"FAILED", "failed_reads", 6},
        {"COMMAND", "command", 0},
        {0},
    };
    static const struct text_column file_columns[] = {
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
    /* Each table gets half of the room, plus whatever the other does not need. */
    size_t n_clients =
        MIN(json_array_size(clients), room - MIN(json_array_size(files), room - room / 2));
    fputc('\n', stream);
    columns_print(stream, client_columns, clients, n_clients, width);
    fputc('\n', stream);
    columns_print(stream, file_columns, files, room - n_clients, width);
}

void activity_print_help(FILE *stream)
{
    fputs("q quits, and any other key goes back. Rates cover the last interval.\n"
          "\n"
          "The daemon\n"
          "memory, files   In use, of --memory and --max-files\n"
          "hit rate        The share of reads that needed no file to be opened\n"
          "served          Reads that libhdf5 had to do; 'h5cctl stats' says why\n"
          "opens           Files that libhdf5 opened\n"
          "evictions       Files closed for lack of room\n"
          "invalidations   Files dropped because they changed or were deleted\n"
          "chunks          The size of the chunk cache, which holds decoded chunks\n"
          "chunk hit rate  The share of the chunks worth caching that needed no decoding\n"
          "median, p99     How long a read takes, as its program sees it\n"
          "\n"
          "Processes, the busiest first\n"
          "READS, DATA     What it reads each second\n"
          "TOTAL, FAILED   Its reads since it connected\n"
          "\n"
          "Files, the hottest first\n"
          "HITS, TOTAL     Reads that needed no open: each second, and in all\n"
          "MEMORY          What the daemon spends on the file\n",
          stream);
}
