/* Runs work on files until its outcome is proven to be current. */
#include "client/src/base/lock.h"
#include "client/src/file/source.h"

#define LEAST_ATTEMPTS 8
#define RETRY_TIME SECOND
#define LONGEST_PAUSE (16 * MILLISECOND)
#define SETTLE_POLL_TIME (10 * MILLISECOND)

/* A mark with no lock is a writer's only if the file goes on changing. */
static int await_settling(struct source *source)
{
    int64_t give_up = monotonic_ns() + MIN(STAMP_SETTLE_TIME + SECOND, source->client->timeout);
    while (monotonic_ns() < give_up && source_is_current(source)) {
        if (file_age(source->file) >= STAMP_SETTLE_TIME)
            return H5C_ERR_CHANGED;
        if (check_interruption(source->client))
            return H5C_ERR_INTERRUPTED;
        sleep_ns(SETTLE_POLL_TIME);
    }
    return FAIL(H5C_ERR_BUSY, "a writer has the file open");
}

static bool needs_second_pass(const struct source *source)
{
    return source->within_tick && !file_is_growing(source->file);
}

/* What two passes must agree on. They never would on a growing file. */
static uint64_t testimony(const struct source *source)
{
    const struct file *file = source->file;
    return file_is_growing(file) ? 0
                                 : source->witness + hash_bytes(&file->stamp, sizeof file->stamp);
}

/* `last` is what the previous pass saw. */
static bool is_confirmed(const struct source *source, int status, uint64_t *last)
{
    if (!source->must_confirm && !needs_second_pass(source))
        return true;
    uint64_t previous = *last;
    *last = testimony(source) + source->others_witness + (uint64_t)status;
    return *last == previous;
}

/* These say nothing of the file's content, and would only cost as much again. */
static bool is_final(const struct source *source, int status)
{
    /* A writer moves the stamp. But a remembered file may be one that the path no longer names. */
    return (status == H5C_ERR_BUSY && !source->misled) || status == H5C_ERR_TIMEOUT ||
           status == H5C_ERR_NO_DAEMON || status == H5C_ERR_INTERRUPTED;
}

static int attempt(h5c_client *client, const char *path, source_work *work, void *context,
                   uint64_t *last)
{
    struct source source = {0};
    int rc = check_interruption(client);
    if (rc == H5C_OK)
        rc = source_open(client, path, &source);
    if (rc)
        return rc;
    rc = work(&source, context);
    if (rc == STATUS_UNSETTLED)
        rc = await_settling(&source);
    if ((!source_is_current(&source) || !is_confirmed(&source, rc, last)) && !is_final(&source, rc))
        rc = H5C_ERR_CHANGED;
    if (rc == H5C_ERR_CHANGED)
        cache_remove(&source.file->node);
    source_close(&source);
    return rc;
}

int with_source(h5c_client *client, const char *path, source_work *work, void *context)
{
    uint64_t last = 0;
    int64_t give_up = 0, pause = 100 * MICROSECOND;
    for (int n_attempts = 1;; n_attempts++) {
        int rc = attempt(client, path, work, context, &last);
        if (rc != H5C_ERR_CHANGED)
            return rc;
        int64_t now = monotonic_ns();
        if (n_attempts == 1)
            give_up = now + MIN(RETRY_TIME, client->timeout);
        if (n_attempts >= LEAST_ATTEMPTS && now > give_up)
            return FAIL(rc, "the file changed during each of %d attempts to read it", n_attempts);
        if (n_attempts > 2) {
            sleep_ns(pause);
            pause = MIN(2 * pause, LONGEST_PAUSE);
        }
    }
}

static void depend_on(struct source *root, struct file *file)
{
    struct file **files = (struct file **)root->dependencies.data;
    size_t n_files = root->dependencies.size / sizeof(struct file *);
    if (n_files > 0 && files[n_files - 1] == file)
        return;
    buffer_append(&root->dependencies, &file, sizeof(struct file *));
    if (!root->dependencies.failed)
        node_ref(&file->node);
}

int with_dependency(struct source *parent, const char *path, source_work *work, void *context)
{
    struct source source, *root = parent->root ? parent->root : parent;
    int rc = source_open(parent->client, path, &source);
    if (rc)
        return rc;
    source.root = root;
    source.depth = parent->depth + 1;
    rc = work(&source, context);
    if (rc == STATUS_UNSETTLED)
        rc = await_settling(&source);
    if (source.descriptor && !descriptor_is_intact(source.descriptor))
        rc = H5C_ERR_CHANGED;
    if (rc == H5C_ERR_CHANGED)
        cache_remove(&source.file->node);

    depend_on(root, source.file);
    for (size_t i = 0; i < source.n_others; i++)
        depend_on(root, source.others[i].file);
    if (needs_second_pass(&source)) {
        root->must_confirm = true;
        root->others_witness += testimony(&source);
    }
    if (source_took_open(&source))
        root->file->opened_for_us = true;
    source_close(&source);
    return root->dependencies.failed ? FAIL_NO_MEMORY() : rc;
}
