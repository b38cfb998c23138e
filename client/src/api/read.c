/* The public reads. A batch is grouped by file, and cut into windows for the pipeline. */
#include "client/src/api/pipeline.h"
#include "client/src/base/parallel.h"

#define FILES_PER_WINDOW 64
/* Until it is cached, each descriptor takes one of the low numbers that select() needs. */
#define MOST_FILES_IN_WINDOWS 256
#define WINDOWS_PER_THREAD 4
/* A file with this many requests is left for the pass that gives each file all the threads. */
#define HEAVY_FILE_REQUESTS 1024
#define FILE_TIME (5 * MICROSECOND)

/* The requests that name one path, in the caller's order. */
struct batch_file {
    struct table_entry entry;
    size_t first, last, n_requests; /* `n_requests` is 0 once they are finished */
};

struct batch {
    h5c_client *client;
    h5c_request *requests;
    size_t *next; /* for each request, the next one of its file */
    struct batch_file *files;
    size_t n_files, files_per_window;
    bool is_parallel;
};

static void read_one(h5c_client *client, h5c_request *request)
{
    struct item item = {0}, *items = &item;
    plan_init(&item.plan, request);
    struct window_file file = {.path = request->file, .items = &items, .n_items = 1};
    pipeline_run(&(struct window){.client = client, .files = &file, .n_files = 1});
}

/* Files keep the order in which the caller first names them. False if memory ran out. */
static bool group_by_file(struct batch *batch, size_t n_requests)
{
    struct table by_path = {0};
    struct batch_file *file = NULL;
    for (size_t i = 0; i < n_requests; i++) {
        const char *path = batch->requests[i].file;
        if (batch->requests[i].status)
            continue;
        if (!file || path != file->entry.key)
            file = (struct batch_file *)table_find(&by_path, path, strlen(path));
        if (!file) {
            file = &batch->files[batch->n_files++];
            *file = (struct batch_file){.first = i, .last = i};
            if (!table_add(&by_path, &file->entry, path, strlen(path))) {
                table_clear(&by_path);
                return false;
            }
        }
        batch->next[file->last] = i;
        file->last = i;
        file->n_requests++;
    }
    table_clear(&by_path);
    return true;
}

static size_t n_for_window(const struct batch *batch, const struct batch_file *file)
{
    return batch->is_parallel && file->n_requests >= HEAVY_FILE_REQUESTS ? 0 : file->n_requests;
}

/* If there is no memory for the window, its files stay unfinished. */
static void read_window(const struct batch *batch, struct batch_file *files, size_t n_files)
{
    size_t n_items = 0;
    for (size_t f = 0; f < n_files; f++)
        n_items += n_for_window(batch, &files[f]);
    struct item *items = n_items ? calloc(n_items, sizeof *items + sizeof(struct item *)) : NULL;
    if (!items)
        return;
    struct window_file members[FILES_PER_WINDOW];
    struct item *item = items, **pointer = (struct item **)(items + n_items);
    for (size_t f = 0; f < n_files; f++) {
        size_t i = files[f].first;
        members[f] = (struct window_file){.path = batch->requests[i].file,
                                          .items = pointer,
                                          .n_items = n_for_window(batch, &files[f])};
        for (size_t n = 0; n < members[f].n_items; n++, i = batch->next[i]) {
            plan_init(&item->plan, &batch->requests[i]);
            *pointer++ = item++;
        }
    }
    pipeline_run(&(struct window){batch->client, members, n_files, batch->is_parallel});
    for (size_t f = 0; f < n_files; f++)
        files[f].n_requests = members[f].is_finished ? 0 : files[f].n_requests;
    free(items);
}

static int read_windows(struct tasks *tasks, void *context)
{
    const struct batch *batch = context;
    for (size_t first, end; tasks_take(tasks, batch->files_per_window, &first, &end);)
        read_window(batch, batch->files + first, end - first);
    return H5C_OK;
}

static void read_files(struct batch *batch, unsigned n_threads)
{
    size_t share = n_threads > 1 ? batch->n_files / (n_threads * WINDOWS_PER_THREAD) : SIZE_MAX;
    size_t spare_descriptors =
        batch->n_files > 1 ? MIN(descriptor_budget() / 2, MOST_FILES_IN_WINDOWS) / n_threads : 1;
    batch->files_per_window = MAX(MIN(MIN(share, spare_descriptors), FILES_PER_WINDOW), 1);
    batch->is_parallel = n_threads > 1;
    if (batch->is_parallel)
        descriptors_prepare_for_threads();
    parallel_run(batch->client, n_threads, batch->n_files, read_windows, batch);

    size_t n_left = 0;
    for (size_t f = 0; f < batch->n_files; f++)
        if (batch->files[f].n_requests > 0)
            batch->files[n_left++] = batch->files[f];
    batch->n_files = n_left;
}

/* Threads that wait for a file server need no CPU, so use more if the first file is remote. */
static unsigned choose_width(const struct batch *batch)
{
    h5c_client *client = batch->client;
    unsigned n_threads = parallel_width(client, batch->n_files * FILE_TIME);
    struct source first;
    if (batch->n_files < 2 ||
        source_open(client, batch->requests[batch->files->first].file, &first))
        return n_threads;
    bool is_far = !filesystem_is_local(first.file->traits) &&
                  !file_was_proven_within(first.file, client->max_age);
    source_close(&first);
    return is_far ? MAX(n_threads, parallel_width_to_wait(client, batch->n_files)) : n_threads;
}

static void read_batch(h5c_client *client, h5c_request *requests, size_t n_requests)
{
    struct batch batch = {.client = client,
                          .requests = requests,
                          .next = reallocarray(NULL, n_requests, sizeof *batch.next),
                          .files = reallocarray(NULL, n_requests, sizeof *batch.files)};
    bool is_grouped = batch.next && batch.files && group_by_file(&batch, n_requests);
    /* Read light files first, in parallel: while one thread waits for the daemon, another reads. */
    unsigned n_threads = is_grouped ? choose_width(&batch) : 1;
    if (n_threads > 1)
        read_files(&batch, n_threads);
    if (is_grouped)
        read_files(&batch, 1);

    /* If memory ran out above, reading one request at a time may still succeed. */
    for (size_t i = 0; !is_grouped && i < n_requests; i++)
        if (!requests[i].status)
            read_one(client, &requests[i]);
    for (struct batch_file *file = batch.files; is_grouped && file < batch.files + batch.n_files;
         file++)
        for (size_t i = file->first; file->n_requests-- > 0; i = batch.next[i])
            read_one(client, &requests[i]);
    free(batch.next);
    free(batch.files);
}

int h5c_read_many(h5c_client *client, h5c_request *requests, size_t n_requests)
{
    PUBLIC_CALL;
    if (!requests && n_requests > 0)
        return call_result(FAIL(H5C_ERR_INVALID, "no request was given"), NULL, NULL);
    struct stopwatch stopwatch = stopwatch_start(client, n_requests);
    bool has_work = false;
    for (size_t i = 0; i < n_requests; i++)
        has_work |= request_accept(client, &requests[i]);
    if (has_work && n_requests == 1)
        read_one(client, requests);
    else if (has_work)
        read_batch(client, requests, n_requests);

    int first_failure = H5C_OK;
    size_t n_succeeded = 0;
    for (size_t i = 0; i < n_requests; i++) {
        int rc = request_report(&requests[i]);
        first_failure = first_failure ? first_failure : rc;
        n_succeeded += rc == H5C_OK;
    }
    stopwatch_stop(stopwatch, client, n_requests, n_succeeded);
    return first_failure;
}

int h5c_read(h5c_client *client, h5c_request *request)
{
    return h5c_read_many(client, request, 1);
}
