/* The churn test's readers. */
#include <err.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stress/churn.h"

#define MOST_IN_BATCH 32
#define READS_PER_CHASE 200 /* one in so many goes for the file that is being changed */
#define MOST_COMPLAINTS 5
#define LET_GO_TIME (HANG_TIME / 2)

struct item {
    unsigned file;
    enum storage storage;
    uint64_t start, count;             /* a count of 0 reads all */
    uint64_t oldest, changes, outages; /* before the read */
    uint64_t values[MOST_LENGTH];
};

static h5c_request prepare(const struct churn *churn, struct item *item)
{
    const struct file_state *file = &churn->files[item->file];
    item->changes = file->changes;
    item->oldest = file->oldest;
    item->outages = churn->outages;
    memset(item->values, 0, sizeof item->values);
    return (h5c_request){.file = file->readers_path,
                         .dataset = dataset_names[item->storage],
                         .rank = item->count > 0,
                         .start = item->count ? &item->start : NULL,
                         .count = item->count ? &item->count : NULL,
                         .buffer = item->values,
                         .buffer_size = sizeof item->values};
}

static void choose(const struct churn *churn, struct item *item)
{
    unsigned dice = random_below(16);
    item->file =
        random_below(READS_PER_CHASE) ? random_below(churn->n_files) : churn->latest_changed;
    item->storage = dice == 0 ? SERVED : dice < 7 ? DEFLATED : PLAIN;
    item->start = random_below(2) ? random_below(LEAST_LENGTH) : 0;
    item->count = item->start ? 1 + random_below(LEAST_LENGTH - item->start) : 0;
}

/* What is wrong with a result, or NULL. */
static const char *find_fault(const struct file_state *file, const struct item *item, size_t size)
{
    uint64_t version = version_of(item->values[0]), length = length_of(item->values[0]);
    if (version == 0 || version > file->newest)
        return "of no version";
    if (version < item->oldest)
        return "stale";
    if (size != (item->count ? item->count : length) * sizeof(uint64_t))
        return "of the wrong size";
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        if (item->values[i] != element(version, length, item->file, item->storage, item->start + i))
            return "mixed";
    return NULL;
}

static bool overlaps(uint64_t before, uint64_t after)
{
    return before % 2 || before != after;
}

static bool is_explained(const struct churn *churn, const struct item *item, int status)
{
    switch (status) {
    case H5C_ERR_NO_FILE:
    case H5C_ERR_NOT_HDF5:
    case H5C_ERR_CORRUPT:
    case H5C_ERR_BUSY:
    case H5C_ERR_CHANGED:
        return overlaps(item->changes, churn->files[item->file].changes);
    case H5C_ERR_NO_DAEMON:
        return overlaps(item->outages, churn->outages);
    case H5C_ERR_CRASHED: /* two kills in a row came while a worker was busy with this file */
        return churn->phase != WARMING;
    default:
        return false;
    }
}

static void judge(const struct churn *churn, struct reader_state *self, const struct item *item,
                  const h5c_request *request)
{
    const struct file_state *file = &churn->files[item->file];
    if (request->status) {
        self->refusals[-request->status]++;
        if (!is_explained(churn, item, request->status) && ++self->unexplained <= MOST_COMPLAINTS)
            warnx("for no reason: %s", request->message);
        return;
    }
    const char *fault = find_fault(file, item, request->size);
    if (fault && ++self->wrong <= MOST_COMPLAINTS)
        warnx("%s of %s is %s: it starts with %#" PRIx64 ", and versions %" PRIu64 " to %" PRIu64
              " were possible",
              request->dataset, request->file, fault, item->values[0], item->oldest, file->newest);
    self->reads++;
    self->served += request->served;
    self->overlapped += overlaps(item->changes, file->changes);
}

static void read_items(const struct churn *churn, struct reader_state *self, h5c_client *client,
                       struct item *items, size_t n_items)
{
    static h5c_request requests[MOST_IN_BATCH];
    for (size_t i = 0; i < n_items; i++)
        requests[i] = prepare(churn, &items[i]);
    if (n_items == 1)
        h5c_read(client, requests);
    else
        h5c_read_many(client, requests, n_items);
    for (size_t i = 0; i < n_items; i++) {
        judge(churn, self, &items[i], &requests[i]);
        self->batched += n_items > 1 && requests[i].status == H5C_OK;
        h5c_release(&requests[i]);
    }
    self->calls++;
}

/* Reads a window of every dataset, which fills the library's caches. */
static void read_everything(const struct churn *churn, struct reader_state *self,
                            h5c_client *client, struct item *items)
{
    size_t n_items = 0;
    for (unsigned i = 0; i < churn->n_files * N_STORAGES; i++) {
        items[n_items++] = (struct item){.file = i / N_STORAGES,
                                         .storage = i % N_STORAGES,
                                         .start = 1,
                                         .count = LEAST_LENGTH - 2};
        if (n_items == MOST_IN_BATCH || i + 1 == churn->n_files * N_STORAGES) {
            read_items(churn, self, client, items, n_items);
            n_items = 0;
        }
    }
}

/* The library keeps the files of the last few seconds, so their number depends on the speed. */
static struct usage measure(uint64_t *n_kept)
{
    struct usage usage = {0};
    malloc_trim(0);
    usage_add(&usage, getpid());
    descriptors_count(n_kept, &usage.descriptors);
    return usage;
}

/* One that the library has lost track of would stay. */
static void await_letting_go(void)
{
    uint64_t n_kept, n_others;
    for (int64_t deadline = monotonic_ns() + LET_GO_TIME;; usleep(200000)) {
        descriptors_count(&n_kept, &n_others);
        if (n_kept == 0)
            return;
        if (monotonic_ns() > deadline)
            errx(EXIT_FAILURE, "an idle reader still holds %" PRIu64 " files", n_kept);
    }
}

void reader_run(struct churn *churn, unsigned number)
{
    static struct item items[MOST_IN_BATCH];
    struct reader_state *self = &churn->readers[number];
    struct usage unconnected = {0}, disconnected = {0};
    usage_add(&unconnected, getpid());
    h5c_client *client;
    while (h5c_connect(&client, &(h5c_options){.socket = churn->socket}))
        usleep(5000); /* the daemon is being replaced */
    read_everything(churn, self, client, items);
    self->before = measure(&self->kept_before);
    churn->n_warm++;
    while (churn->phase == WARMING)
        usleep(5000);
    while (churn->phase == CHURNING) {
        size_t n_items = random_below(16) ? 1 : 2 + random_below(MOST_IN_BATCH - 1);
        for (size_t i = 0; i < n_items; i++)
            choose(churn, &items[i]);
        read_items(churn, self, client, items, n_items);
    }
    read_everything(churn, self, client, items);
    self->after = measure(&self->kept_after);
    await_letting_go();
    h5c_disconnect(client);
    usage_add(&disconnected, getpid());
    if (disconnected.descriptors != unconnected.descriptors)
        errx(EXIT_FAILURE, "a reader is left with %" PRIu64 " descriptors, not %" PRIu64,
             disconnected.descriptors, unconnected.descriptors);
}
