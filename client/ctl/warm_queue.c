#include "client/ctl/warm_queue.h"

#include <errno.h>
#include <fts.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/ctl/command.h"
#include "client/ctl/progress.h"
#include "proto/model/stamp.h"
#include "proto/util/threads.h"

struct crew {
    struct warm_queue *queue;
    h5c_client *client;
    atomic_size_t next, n_done;
    atomic_bool has_lost_daemon;
};

static struct warm_item *add_file(struct warm_queue *queue, const char *path, bool was_named)
{
    if (queue->count == queue->capacity) {
        queue->capacity = 2 * queue->capacity + 64;
        queue->items = allocated(reallocarray(queue->items, queue->capacity, sizeof *queue->items));
    }
    struct warm_item *item = &queue->items[queue->count++];
    *item = (struct warm_item){.path = allocated(strdup(path)), .was_named = was_named};
    return item;
}

static void add_failure(struct warm_queue *queue, const char *path, int error)
{
    char *message;
    if (asprintf(&message, "%s: %s", path, strerror(error)) < 0)
        message = NULL;
    struct warm_item *item = add_file(queue, path, true);
    item->was_tried = true;
    item->result = (struct warming){.status = H5C_ERR_IO, .error = allocated(message)};
}

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

static bool has_type(const char *path, mode_t type)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

void warm_queue_add(struct warm_queue *queue, const char *path)
{
    if (!has_type(path, S_IFDIR)) {
        add_file(queue, path, true);
        return;
    }
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         by_name);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        if (kind == FTS_F || (kind == FTS_SL && has_type(entry->fts_path, S_IFREG)))
            add_file(queue, entry->fts_path, false);
        else if ((kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) &&
                 entry->fts_errno != ENOENT)
            add_failure(queue, entry->fts_path, entry->fts_errno);
    }
    if (errno) /* fts_read clears it at the end */
        add_failure(queue, path, errno);
    if (tree)
        fts_close(tree);
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    for (size_t i; !crew->has_lost_daemon && (i = crew->next++) < crew->queue->count;
         crew->n_done++) {
        struct warm_item *item = &crew->queue->items[i];
        if (!item->was_tried)
            item->result = warm_file(crew->client, item->path);
        item->was_tried = true;
        if (item->result.status == H5C_ERR_NO_DAEMON)
            crew->has_lost_daemon = true;
    }
    return NULL;
}

static bool joins_soon(pthread_t thread)
{
    struct timespec until = timespec_of(clock_ns(CLOCK_REALTIME) + PROGRESS_PERIOD);
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

static void run_once(struct warm_queue *queue, h5c_client *client, size_t n_threads)
{
    struct crew crew = {.queue = queue, .client = client};
    pthread_t *threads = allocated(calloc(n_threads, sizeof *threads));
    size_t n_running = 0;
    int64_t started_at = monotonic_ns();
    while (n_running < MIN(n_threads, queue->count) &&
           thread_start(&threads[n_running], work, &crew))
        n_running++;
    if (n_running == 0)
        work(&crew);
    while (n_running > 0) {
        progress_show(crew.n_done, queue->count, monotonic_ns() - started_at);
        n_running -= joins_soon(threads[n_running - 1]);
    }
    progress_erase();
    free(threads);
}

/* The daemon keeps nothing of a file until it has seen its stamp settle. */
void warm_queue_run(struct warm_queue *queue, h5c_client *client, size_t n_threads)
{
    run_once(queue, client, n_threads);
    bool any_was_busy = false;
    for (struct warm_item *item = queue->items; item < queue->items + queue->count; item++) {
        if (item->result.status != H5C_ERR_BUSY)
            continue;
        free(item->result.error);
        item->result = (struct warming){0};
        item->was_tried = false;
        any_was_busy = true;
    }
    if (any_was_busy) {
        sleep_ns(STAMP_SETTLE_TIME + 20 * MILLISECOND);
        run_once(queue, client, n_threads);
    }
}

void warm_queue_deinit(struct warm_queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        free(queue->items[i].path);
        free(queue->items[i].result.error);
    }
    free(queue->items);
}
