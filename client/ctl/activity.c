#include "client/ctl/activity.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/ctl/command.h"
#include "client/ctl/figures.h"
#include "client/ctl/inventory.h"
#include "client/ctl/json_value.h"

/* Listing all files is dear, but only that tells which have gone. */
#define LOOKS_PER_FULL_LISTING 64
/* FILES_RECENT reaches a little further back than this. */
#define RECENT_SECONDS 8

/* An item of a list, and what it has done since the last look. */
struct rank {
    size_t index;
    double gain, total;
};

/* Counters start again when the daemon does, and when it has forgotten a file. */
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
    const struct rank *a = left, *b = right;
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
    };
    for (size_t i = 0; i < LENGTH(rates); i++)
        json_put(report, rates[i][1],
                 per_second(gain(figure(now, rates[i][0]), figure(before, rates[i][0])), seconds));
    double reads = gain(figure(now, "reads"), figure(before, "reads"));
    /* A reader counts a read just before it counts its miss, so the hits can step back. */
    double hits = MAX(figure(now, "file_hits") - figure(before, "file_hits"), 0);
    json_put(report, "hit_rate", reads > 0 ? json_real(MIN(hits / reads, 1)) : json_null());
}

/* Notes each file's hits in `noted`, which may be `before`. */
static json_t *rank_files(const struct known_files *files, const json_t *before, json_t *noted,
                          double seconds, size_t most)
{
    struct rank *ranks = allocated(calloc(files->count + 1, sizeof *ranks));
    for (size_t i = 0; i < files->count; i++) {
        const struct known_file *file = &files->items[i];
        char key[64];
        snprintf(key, sizeof key, "%x %" PRIx64 " %" PRIx64, file->uid, file->id.device,
                 file->id.inode);
        double hits = (double)file->hits, earlier = file->age < seconds ? 0 : figure(before, key);
        ranks[i] = (struct rank){i, gain(hits, earlier), hits};
        json_put(noted, key, json_real(hits));
    }
    qsort(ranks, files->count, sizeof *ranks, busiest_first);
    json_t *rows = allocated(json_array());
    for (size_t i = 0; i < MIN(files->count, most) && ranks[i].gain > 0 && seconds > 0; i++) {
        json_t *row = json_from_known_file(&files->items[ranks[i].index]);
        json_put(row, "hits_per_second", per_second(ranks[i].gain, seconds));
        json_push(rows, row);
    }
    free(ranks);
    return rows;
}

/* Its counts fall when one of its connections ends. */
static double client_gain(const json_t *row, const json_t *before, const char *key)
{
    return MAX(figure(row, key) - figure(before, key), 0);
}

static json_t *rank_clients(const struct known_clients *clients, const json_t *before,
                            json_t *noted, double seconds)
{
    struct rank *ranks = allocated(calloc(clients->count + 1, sizeof *ranks));
    json_t *unsorted = allocated(json_array()), *rows = allocated(json_array());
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
        ranks[i] = (struct rank){i, client_gain(row, earlier, "reads"), (double)client->reads};
        json_put(row, "reads_per_second", per_second(ranks[i].gain, seconds));
        json_put(row, "read_bytes_per_second",
                 per_second(client_gain(row, earlier, "read_bytes"), seconds));
        json_put(noted, key, json_incref(row));
        json_push(unsorted, row);
    }
    qsort(ranks, clients->count, sizeof *ranks, busiest_first);
    for (size_t i = 0; i < clients->count; i++)
        json_push(rows, json_incref(json_array_get(unsorted, ranks[i].index)));
    json_decref(unsorted);
    free(ranks);
    return rows;
}

json_t *activity_look(struct activity *activity, h5c_client *client, size_t most_files)
{
    struct activity next = {.looked_at = monotonic_ns(), .n_looks = activity->n_looks + 1};
    double seconds =
        activity->n_looks ? (double)(next.looked_at - activity->looked_at) / SECOND : 0;
    bool in_full = activity->n_looks % LOOKS_PER_FULL_LISTING == 0 || seconds > RECENT_SECONDS;
    struct known_files files = {0};
    struct known_clients clients = {0};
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
    free(clients.items);
    return report;
}

void activity_deinit(struct activity *activity)
{
    json_decref(activity->figures);
    json_decref(activity->file_hits);
    json_decref(activity->client_counts);
}
