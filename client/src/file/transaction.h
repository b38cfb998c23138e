/*
 * A transaction is work on one file, and on the files that it names, whose outcome stands only once
 * it is proven current. Otherwise the outcome is thrown away, errors included, and the work is done
 * again. Where a stamp proves too little, two attempts in a row must also see the same bytes.
 */
#pragma once

#include "client/src/file/source.h"

/* All zeros before its first attempt. */
struct transaction {
    struct source source;               /* the file that the program named */
    VECTOR(struct file *) dependencies; /* a reference to each other file that was used */
    bool needs_second_pass;
    uint64_t digest, last_digest; /* of this attempt and of the one before */
};

/* Starts an attempt. If it succeeds, transaction_end must follow. */
int transaction_begin(struct transaction *transaction, h5c_client *client, const char *path);
/*
 * Takes the work's status, and returns the outcome, or H5C_ERR_CHANGED for another attempt.
 * `details` is whatever else two passes must agree on.
 */
int transaction_verify(struct transaction *transaction, int status, uint64_t details);
void transaction_end(struct transaction *transaction);

/* All zeros before the first attempt. */
struct retry {
    int n_attempts;
    int64_t give_up_at;
};

/* Pauses after an H5C_ERR_CHANGED, or returns that status if there is to be no more attempt. */
int retry_after_change(struct retry *retry, const h5c_client *client);

/* Runs `work` on the file at `path`, and retries until its outcome stands. */
typedef int source_work(struct source *source, void *context);
int with_source(h5c_client *client, const char *path, source_work *work, void *context);
/* Runs `work` once on a file that `parent` names. The proof then covers that file too. */
int with_dependency(struct source *parent, const char *path, source_work *work, void *context);

static inline bool source_is_dependency(const struct source *source)
{
    return source != &source->transaction->source;
}
