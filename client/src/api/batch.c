#include "client/src/api/batch.h"

#include <stdlib.h>

#include "client/src/base/parallel.h"
#include "client/src/daemon/usage.h"

#define FILES_PER_WINDOW 64
/* Until it is cached, a descriptor has one of the low numbers that select needs. */
#define MOST_IN_WINDOWS 256
#define WINDOWS_PER_THREAD 4
/* A file with this many items is a window by itself, and has all the threads to itself. */
#define CROWD 1024
#define FILE_TIME (5 * MICROSECOND)

struct batch {
    h5c_client *client;
    struct batch_item *items, **grouped;
    struct batch_file *files;
    size_t n_items, n_files, files_per_window;
};

static bool assign_file(struct batch *batch, struct table *by_path, struct batch_item *item)
{
    const char *path = item->plan.request->file;
    size_t length = strlen(path);
    item->file = (struct batch_file *)table_find(by_path, path, length);
    if (!item->file) {
        item->file = &batch->files[batch->n_files];
        *item->file = (struct batch_file){.path = path};
        if (!table_add(by_path, &item->file->entry, path, length))
            return false;
        batch->n_files++;
    }
    item->file->n_items++;
    return true;
}

/* Files keep the order in which the caller first names them. */
static bool group_by_file(struct batch *batch, h5c_request *requests)
{
    struct table by_path = {0};
    bool grouped = true;
    for (size_t i = 0; grouped && i < batch->n_items; i++) {
        struct batch_item *item = &batch->items[i];
        if (plan_init(&item->plan, batch->client, &requests[i]) == H5C_OK)
            grouped = assign_file(batch, &by_path, item);
    }
    table_clear(&by_path);
    if (!grouped)
        return false;
    struct batch_item **next = batch->grouped;
    for (struct batch_file *file = batch->files; file < batch->files + batch->n_files; file++) {
        file->items = next;
        next += file->n_items;
        file->n_items = 0;
    }
    for (struct batch_item *item = batch->items; item < batch->items + batch->n_items; item++)
        if (item->file)
            item->file->items[item->file->n_items++] = item;
    return true;
}

static int read_uncrowded_files(struct tasks *tasks, void *context)
{
    struct batch *batch = context;
    for (size_t first, end; tasks_take(tasks, batch->files_per_window, &first, &end);) {
        for (size_t next = first; next <= end; next++) {
            if (next < end && batch->files[next].n_items < CROWD)
                continue;
            batch_read_window(batch->client, batch->files + first, next - first);
            first = next + 1;
        }
    }
    return H5C_OK;
}

static void read_files(struct batch *batch)
{
    /* While one thread waits for the daemon, another reads. */
    unsigned n_threads = parallel_width(batch->client, batch->n_files * FILE_TIME);
    size_t share = n_threads > 1 ? batch->n_files / (n_threads * WINDOWS_PER_THREAD) : SIZE_MAX;
    size_t spare_descriptors = MIN(descriptor_budget() / 2, MOST_IN_WINDOWS) / n_threads;
    batch->files_per_window = MAX(MIN(MIN(share, spare_descriptors), FILES_PER_WINDOW), 1);
    if (n_threads > 1)
        descriptors_prepare_for_threads();
    parallel_run(batch->client, n_threads, batch->n_files, read_uncrowded_files, batch);
    for (struct batch_file *file = batch->files; file < batch->files + batch->n_files; file++)
        if (file->n_items >= CROWD)
            batch_read_window(batch->client, file, 1);
}

static int conclude_item(h5c_client *client, struct batch_item *item)
{
    struct batch_file *file = item->file;
    if (!file)
        return request_read(client, item->plan.request);
    if (item->is_read && file->is_current)
        return plan_conclude(&item->plan, client, H5C_OK);
    if (file->silence)
        return plan_conclude(&item->plan, client,
                             FAIL(file->silence, "%s", h5c_strerror(file->silence)));
    int rc = plan_read_alone(&item->plan, client);
    file->silence = rc == H5C_ERR_TIMEOUT ? rc : H5C_OK;
    return rc;
}

int h5c_read_many(h5c_client *client, h5c_request *requests, size_t n_requests)
{
    PUBLIC_CALL;
    if (!requests && n_requests > 0)
        return conclude(FAIL(H5C_ERR_INVALID, "no requests were given"), NULL, NULL);
    struct stopwatch stopwatch = stopwatch_start(n_requests);
    struct batch batch = {.client = client, .n_items = n_requests};
    if (client && n_requests > 1) {
        batch.items = calloc(n_requests, sizeof *batch.items);
        batch.grouped = reallocarray(NULL, n_requests, sizeof(struct batch_item *));
        batch.files = reallocarray(NULL, n_requests, sizeof *batch.files);
    }
    bool together = batch.items && batch.grouped && batch.files && group_by_file(&batch, requests);
    if (together)
        read_files(&batch);

    int first_failure = H5C_OK;
    size_t n_succeeded = 0;
    for (size_t i = 0; i < n_requests; i++) {
        int rc =
            together ? conclude_item(client, &batch.items[i]) : request_read(client, &requests[i]);
        first_failure = first_failure ? first_failure : rc;
        n_succeeded += rc == H5C_OK;
    }
    free(batch.items);
    free(batch.grouped);
    free(batch.files);
    stopwatch_stop(stopwatch, client, n_requests, n_succeeded);
    return first_failure;
}
