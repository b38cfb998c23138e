#include "client/src/api/prefetch.h"

#include "client/src/file/transaction.h"
#include "client/src/meta/browsing.h"
#include "client/src/meta/object.h"
#include "proto/util/text.h"

#define MOST_QUEUED_BYTES (256 * MIB)
#define FILES_PER_ROUND 256
#define QUERIES_PER_ROUND 2048
/* The program's own questions wait behind a round, so a round walks only a few whole files. */
#define WHOLE_FILES_PER_ROUND 16
#define WHOLE_FILE_ANSWERS 512

/* One call's names: each file and then its dataset, with NULs. An empty dataset stands for all. */
struct prefetch_list {
    STAILQ_ENTRY(prefetch_list) in_queue;
    struct buffer names;
};

/* The prefetching thread and its queue, which the library's lock protects. */
struct prefetcher {
    h5c_client *client;
    STAILQ_HEAD(, prefetch_list) queue;
    size_t queued_bytes;
    pthread_t thread;
    bool has_thread, is_running;
    atomic_bool must_stop;
};

struct prefetch_round {
    struct transaction files[FILES_PER_ROUND];
    struct query queries[QUERIES_PER_ROUND];
    size_t n_files, n_queries;
};

static struct source *open_once(h5c_client *client, struct prefetch_round *round, const char *path)
{
    for (size_t i = round->n_files; i-- > 0;)
        if (strcmp(round->files[i].source.name, path) == 0)
            return &round->files[i].source;
    struct transaction *file = &round->files[round->n_files];
    *file = (struct transaction){0};
    if (transaction_begin(file, client, path))
        return NULL;
    round->n_files++;
    if (file->source.descriptor) /* the program goes on meanwhile, and reads the file later */
        descriptor_make_lasting(file->source.descriptor);
    return &file->source;
}

/* Learns the names from `path` on, as many as one round takes. Returns where it stopped. */
static const char *run_round(h5c_client *client, struct prefetch_round *round, const char *path,
                             const char *end)
{
    size_t most_files = MAX(MIN(descriptor_budget() / 4, FILES_PER_ROUND), 1);
    round->n_files = round->n_queries = 0;
    for (size_t n_whole = 0;
         path < end && round->n_files < most_files && round->n_queries < QUERIES_PER_ROUND &&
         n_whole < WHOLE_FILES_PER_ROUND;
         path = text_after(text_after(path))) {
        struct source *source = open_once(client, round, path);
        if (!source)
            continue;
        const char *name = text_after(path);
        struct walk_scope scope = {.flags = WALK_CHUNKS | (*name ? 0 : WALK_LAYOUTS | WALK_BELOW),
                                   .chunk_pages = *name ? WALK_MAX_CHUNK_PAGES : 1,
                                   .most_answers = WHOLE_FILE_ANSWERS};
        n_whole += !*name;
        round->queries[round->n_queries++] = object_query(source, name);
        round->queries[round->n_queries++] = walk_query(source, name, scope);
    }
    answers_obtain(client, round->queries, round->n_queries);
    answers_release(round->queries, round->n_queries);
    for (size_t i = 0; i < round->n_files; i++)
        transaction_end(&round->files[i]);
    return path;
}

static void prefetch_list_free(struct prefetch_list *list)
{
    if (list)
        buffer_deinit(&list->names);
    free(list);
}

/* Frees `done`, and takes the next list. If there is none, marks the thread as not running. */
static struct prefetch_list *take_next(struct prefetcher *prefetcher, struct prefetch_list *done)
{
    library_lock();
    prefetcher->queued_bytes -= done ? done->names.size : 0;
    struct prefetch_list *list = STAILQ_FIRST(&prefetcher->queue);
    if (list)
        STAILQ_REMOVE_HEAD(&prefetcher->queue, in_queue);
    prefetcher->is_running = list != NULL;
    library_unlock();
    prefetch_list_free(done);
    return list;
}

static void *prefetch_all(void *context)
{
    struct prefetcher *prefetcher = context;
    interruption_follow(&prefetcher->must_stop);
    struct prefetch_round *round = malloc(sizeof *round);
    for (struct prefetch_list *list = NULL; (list = take_next(prefetcher, list));) {
        const char *path = list->names.data, *end = path + list->names.size;
        while (round && path < end && !prefetcher->must_stop)
            path = run_round(prefetcher->client, round, path, end);
    }
    free(round);
    return NULL;
}

static int enqueue_locked(h5c_client *client, struct prefetch_list *list, pthread_t *finished)
{
    struct prefetcher *prefetcher = client->prefetcher;
    if (!prefetcher) {
        if (!(prefetcher = client->prefetcher = calloc(1, sizeof *prefetcher)))
            return H5C_ERR_NO_MEMORY;
        prefetcher->client = client;
        STAILQ_INIT(&prefetcher->queue);
    }
    if (list->names.size > MOST_QUEUED_BYTES - prefetcher->queued_bytes)
        return H5C_ERR_LIMIT;
    if (!prefetcher->is_running) {
        if (prefetcher->has_thread)
            *finished = prefetcher->thread;
        prefetcher->has_thread = prefetcher->is_running =
            thread_start(&prefetcher->thread, prefetch_all, prefetcher);
        if (!prefetcher->is_running)
            return H5C_ERR_NO_MEMORY;
    }
    prefetcher->queued_bytes += list->names.size;
    STAILQ_INSERT_TAIL(&prefetcher->queue, list, in_queue);
    return H5C_OK;
}

/* Takes over the list if it succeeds. */
static int enqueue(h5c_client *client, struct prefetch_list *list)
{
    descriptors_prepare_for_threads();
    pthread_t finished = pthread_self();
    library_lock();
    int rc = enqueue_locked(client, list, &finished);
    library_unlock();
    if (!pthread_equal(finished, pthread_self()))
        pthread_join(finished, NULL);
    if (rc == H5C_ERR_LIMIT)
        return FAIL(rc, "more than 256 MiB of names are waiting to be prefetched");
    return rc ? FAIL(rc, "there is no memory or no thread to prefetch with") : H5C_OK;
}

static int copy_names(const char *const *files, const char *const *datasets, size_t n_files,
                      struct buffer *names)
{
    for (size_t i = 0; i < n_files && names->size <= MOST_QUEUED_BYTES; i++) {
        const char *dataset = datasets && datasets[i] ? datasets[i] : "";
        if (!files || !files[i])
            return FAIL(H5C_ERR_INVALID, "file %zu of those to prefetch has no name", i);
        buffer_append(names, files[i], strlen(files[i]) + 1);
        buffer_append(names, dataset, strnlen(dataset, NAME_MAX_BYTES));
        buffer_append(names, "", 1);
    }
    return names->failed ? FAIL_NO_MEMORY() : H5C_OK;
}

int h5c_prefetch(h5c_client *client, const char *const *files, const char *const *datasets,
                 size_t n_files)
{
    PUBLIC_CALL;
    if (!client)
        return call_result(FAIL(H5C_ERR_INVALID, "no client was given"), NULL, NULL);
    if (n_files == 0)
        return H5C_OK;
    struct prefetch_list *list = calloc(1, sizeof *list);
    int rc = list ? copy_names(files, datasets, n_files, &list->names) : FAIL_NO_MEMORY();
    if (rc || (rc = enqueue(client, list)))
        prefetch_list_free(list);
    return call_result(rc, NULL, NULL);
}

void prefetcher_stop(h5c_client *client)
{
    struct prefetcher *prefetcher = client->prefetcher;
    if (!prefetcher)
        return;
    prefetcher->must_stop = true;
    if (prefetcher->has_thread)
        pthread_join(prefetcher->thread, NULL);
    free(prefetcher);
    client->prefetcher = NULL;
}
