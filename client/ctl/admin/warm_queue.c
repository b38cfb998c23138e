#include "client/ctl/admin/warm_queue.h"

#include <fcntl.h>
#include <fts.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "client/ctl/format/terminal.h"
#include "h5ctools.h"
#include "proto/model/signature.h"
#include "proto/model/stamp.h"
#include "proto/util/threads.h"

/* What the threads share while they go over the queue once. */
struct warm_pass {
    warm_queue *queue;
    h5c_client *client;
    atomic_size_t next, n_done;
    atomic_bool has_lost_daemon;
};

static void add_file(warm_queue *queue, const char *path, bool was_named)
{
    PUSH(queue, (struct warm_item){.path = allocated(strdup(path)), .was_named = was_named});
}

static void add_failure(warm_queue *queue, const char *path, int error)
{
    PUSH(queue, (struct warm_item){.path = allocated(strdup(path)),
                                   .was_named = true,
                                   .was_tried = true,
                                   .status = H5C_ERR_IO,
                                   .error = string_printf("%s: %s", path, strerror(error))});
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

void warm_queue_add(warm_queue *queue, const char *path)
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

/* Checks here, as the daemon cannot tell that a changing file, such as a log, is not HDF5. */
static bool lacks_signature(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[sizeof HDF5_SIGNATURE - 1];
    ssize_t n;
    for (uint64_t at = 0; (n = pread(fd, head, sizeof head, (off_t)at)) == sizeof head &&
                          memcmp(head, HDF5_SIGNATURE, sizeof head) != 0;)
        at = next_signature_offset(at);
    fd_close(&fd);
    return n >= 0 && n < (ssize_t)sizeof head;
}

static void warm_file(h5c_client *client, struct warm_item *item)
{
    item->status = tools_warm(client, item->path, &item->n_datasets);
    if (item->status)
        item->error = allocated(strdup(h5c_last_error()));
    if (item->status == H5C_ERR_CHANGED && lacks_signature(item->path))
        item->status = H5C_ERR_NOT_HDF5;
}

static void *warm_files(void *argument)
{
    struct warm_pass *pass = argument;
    for (size_t i; !pass->has_lost_daemon && (i = pass->next++) < pass->queue->count;
         pass->n_done++) {
        struct warm_item *item = &pass->queue->items[i];
        if (!item->was_tried)
            warm_file(pass->client, item);
        item->was_tried = true;
        if (item->status == H5C_ERR_NO_DAEMON)
            pass->has_lost_daemon = true;
    }
    return NULL;
}

static void run_pass(warm_queue *queue, h5c_client *client, size_t n_threads)
{
    struct warm_pass pass = {.queue = queue, .client = client};
    pthread_t *threads = allocated(calloc(n_threads, sizeof *threads));
    size_t n_running = 0;
    int64_t started_at = monotonic_ns();
    while (n_running < MIN(n_threads, queue->count) &&
           thread_start(&threads[n_running], warm_files, &pass))
        n_running++;
    if (n_running == 0)
        warm_files(&pass);
    while (n_running > 0) {
        progress_show(pass.n_done, queue->count, monotonic_ns() - started_at);
        n_running -= thread_join_within(threads[n_running - 1], PROGRESS_PERIOD);
    }
    progress_erase();
    free(threads);
}

/* Busy files get a second pass, since the daemon caches nothing until a stamp has settled. */
void warm_queue_run(warm_queue *queue, h5c_client *client, size_t n_threads)
{
    run_pass(queue, client, n_threads);
    bool any_was_busy = false;
    for (size_t i = 0; i < queue->count; i++) {
        struct warm_item *item = &queue->items[i];
        if (item->status != H5C_ERR_BUSY)
            continue;
        free(item->error);
        *item = (struct warm_item){.path = item->path, .was_named = item->was_named};
        any_was_busy = true;
    }
    if (any_was_busy) {
        sleep_ns(STAMP_SETTLE_TIME + 20 * MILLISECOND);
        run_pass(queue, client, n_threads);
    }
}

void warm_queue_deinit(warm_queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        free(queue->items[i].path);
        free(queue->items[i].error);
    }
    free(queue->items);
}
