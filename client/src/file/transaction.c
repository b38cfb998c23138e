#include "client/src/file/transaction.h"

#include "client/src/file/open_files.h"
#include "proto/model/pinned_name.h"

#define LEAST_ATTEMPTS 8
#define RETRY_TIME SECOND
#define FIRST_PAUSE (100 * MICROSECOND)
#define MOST_DOUBLINGS 7
#define SETTLE_POLL_TIME (10 * MILLISECOND)

/* A file with a writer's mark but no lock has a writer only if it keeps changing. */
static int await_settling(struct source *source)
{
    int64_t give_up = monotonic_ns() + MIN(STAMP_SETTLE_TIME + SECOND, source->client->timeout);
    if (file_is_settled(source->file) && !source_is_current(source, 0))
        return H5C_ERR_CHANGED; /* only the remembered version was out of date */
    while (!source_is_held(source) && monotonic_ns() < give_up && source_is_current(source, 0)) {
        if (file_age(source->file) >= STAMP_SETTLE_TIME)
            return H5C_ERR_CHANGED;
        if (check_interruption(source->client))
            return H5C_ERR_INTERRUPTED;
        sleep_ns(SETTLE_POLL_TIME);
    }
    return FAIL(H5C_ERR_BUSY, "a writer has the file open");
}

/* Whether this failure stands whatever the file holds, so that another attempt is no use. */
static bool status_is_final(int status)
{
    return status == H5C_ERR_TIMEOUT || status == H5C_ERR_NO_DAEMON ||
           status == H5C_ERR_INTERRUPTED;
}

static void depend_on(struct transaction *transaction, struct file *file)
{
    size_t n = transaction->dependencies.count;
    if ((n > 0 && transaction->dependencies.items[n - 1] == file) ||
        !vector_reserve(&transaction->dependencies, 1))
        return;
    vector_push(&transaction->dependencies, file);
    node_ref(&file->node);
}

/* Records in the transaction all that it needs to verify a source that will be closed by then. */
static int prepare_proof(struct source *source, int status)
{
    struct transaction *transaction = source->transaction;
    struct file *file = source->file;
    if (status == STATUS_MARKED_OPEN)
        status = await_settling(source);
    bool is_intact = !source->descriptor || descriptor_is_intact(source->descriptor);
    for (size_t i = 0; i < source->members.count; i++) {
        is_intact &= descriptor_is_intact(source->members.items[i].descriptor);
        depend_on(transaction, source->members.items[i].file);
    }
    if (!is_intact && !status_is_final(status))
        status = H5C_ERR_CHANGED;
    if (!is_intact || status == H5C_ERR_CHANGED)
        file_forget(file);
    /* Two passes would never agree on a growing file. */
    if (source->within_tick && file->state != FILE_GROWING) {
        transaction->needs_second_pass = true;
        transaction->digest += source->digest + hash_bytes(&file->stamp, sizeof file->stamp);
    }
    return transaction->dependencies.failed ? FAIL_NO_MEMORY() : status;
}

int transaction_begin(struct transaction *transaction, h5c_client *client, const char *path)
{
    int rc = check_interruption(client);
    if (rc == H5C_OK)
        rc = source_open(client, path, &transaction->source);
    transaction->source.transaction = transaction;
    return rc;
}

int transaction_verify(struct transaction *transaction, int status, uint64_t details)
{
    struct source *source = &transaction->source;
    if (status == H5C_OK && transaction->dependencies.count == 0 &&
        !transaction->dependencies.failed && !source->multi_file && !source->within_tick &&
        source_is_current_by_descriptor(source))
        return H5C_OK;
    status = prepare_proof(source, status);
    /* Other errors may come from a changed file, so they are checked whatever max_age says. */
    int64_t max_age =
        status == H5C_OK || status == H5C_ERR_NO_DATASET ? source->client->max_age : 0;
    /* Check every file, even after a stale one, so that one more attempt is enough. */
    bool is_current = true, memory_was_stale = false;
    for (size_t i = 0; i <= transaction->dependencies.count; i++) {
        struct file *file = i ? transaction->dependencies.items[i - 1] : transaction->source.file;
        bool was_settled = file_is_settled(file);
        bool holds = i ? file_is_current_within(file, max_age) : source_is_current(source, max_age);
        is_current &= holds;
        memory_was_stale |= was_settled && !holds;
    }
    if (is_current && transaction->needs_second_pass) {
        uint64_t digest = transaction->digest + details + (uint64_t)status;
        is_current = digest == transaction->last_digest;
        transaction->last_digest = digest;
    }
    /* H5C_ERR_BUSY stands though its writer moves the stamp, unless a cached version was stale. */
    bool stands = status_is_final(status) || (status == H5C_ERR_BUSY && !memory_was_stale);
    return is_current || stands ? status : H5C_ERR_CHANGED;
}

void transaction_end(struct transaction *transaction)
{
    for (size_t i = 0; i < transaction->dependencies.count; i++)
        node_unref(&transaction->dependencies.items[i]->node);
    vector_deinit(&transaction->dependencies);
    source_close(&transaction->source);
    transaction->needs_second_pass = false;
    transaction->digest = 0;
}

int retry_after_change(struct retry *retry, const h5c_client *client)
{
    int64_t now = monotonic_ns();
    if (++retry->n_attempts == 1)
        retry->give_up_at = now + MIN(RETRY_TIME, client->timeout);
    if (retry->n_attempts >= LEAST_ATTEMPTS && now > retry->give_up_at)
        return FAIL(H5C_ERR_CHANGED, "the file changed during each of %d attempts to read it",
                    retry->n_attempts);
    if (retry->n_attempts > 2)
        sleep_ns(FIRST_PAUSE << MIN(retry->n_attempts - 3, MOST_DOUBLINGS));
    return H5C_OK;
}

int with_source(h5c_client *client, const char *path, source_work *work, void *context)
{
    struct transaction transaction = {0};
    struct retry retry = {0};
    int rc;
    do {
        rc = transaction_begin(&transaction, client, path);
        if (rc == H5C_OK) {
            rc = transaction_verify(&transaction, work(&transaction.source, context), 0);
            transaction_end(&transaction);
        }
    } while (rc == H5C_ERR_CHANGED && retry_after_change(&retry, client) == H5C_OK);
    return rc;
}

/* `name` is what the work sees, and `opened` a path or a pin's name. */
static int work_on_dependency(struct source *parent, const char *opened, const char *name,
                              source_work *work, void *context)
{
    struct transaction *transaction = parent->transaction;
    struct source source;
    int rc = source_open(parent->client, opened, &source);
    if (rc)
        return rc;
    source.name = name;
    source.transaction = transaction;
    source.depth = parent->depth + 1;
    if (!source.pin)
        depend_on(transaction, source.file);
    rc = prepare_proof(&source, work(&source, context));
    /* A pin is proven by its descriptor, which may not last until the transaction ends. */
    if (source.pin && !source_is_current(&source, 0) && !status_is_final(rc))
        rc = H5C_ERR_CHANGED;
    if (source.file->n_opens > 0)
        transaction->source.file->n_opens += atomic_exchange(&source.file->n_opens, 0);
    source_close(&source);
    return rc;
}

int with_dependency(struct source *parent, const char *path, source_work *work, void *context)
{
    if (!source_is_held(parent) || pinned_name_path(path))
        return work_on_dependency(parent, path, path, work, context);
    /* Hold the file as libhdf5 would have opened it: with the parent's locking. */
    struct h5c_file *pin;
    bool is_in_doubt;
    int rc = source_hold(parent->client, path, parent->descriptor->is_locked, &pin, &is_in_doubt);
    if (rc)
        return rc;
    rc = is_in_doubt ? FAIL_IN_DOUBT("the program has it open already")
                     : work_on_dependency(parent, pin->name, path, work, context);
    open_files_release(pin, true);
    return rc;
}
