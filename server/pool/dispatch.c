#include "server/pool/dispatch.h"

#include "server/pool/allowance.h"
#include "server/pool/handles.h"
#include "server/pool/look_ahead.h"
#include "server/pool/own_jobs.h"

/* More than a journal holds, and a bound for a worker that never stops writing. */
#define MOST_RECORDS_AT_ONCE (RING_BYTES / 8)

void dispatch_want(struct worker *worker, enum maintenance *task)
{
    if (*task != MAINTENANCE_SENT)
        *task = MAINTENANCE_WANTED;
    link_wake(&worker->link);
}

static struct buffer *begin_job(struct job *job, size_t n_arguments)
{
    job_note_sent(job);
    struct buffer *out = channel_begin(&job->worker->link.channel);
    encode_array(out, 1 + n_arguments);
    encode_uint(out, job->kind);
    return out;
}

static bool send_ask(struct worker *worker, struct job *job)
{
    /* A handle's close can overtake its waiting jobs, which must not keep the file open again. */
    const struct handle *handle = handle_find(worker->pool, job->handle_id);
    if (!handle)
        job->handle_id = NO_HANDLE;
    struct ask ask; /* too large to clear for every job */
    ask.expected = job->expected;
    ask.multi_file = job->multi_file;
    ask.mode = ASK_WAIT;
    ask.catalog = job->catalog;
    ask.n_questions = 0;
    for (size_t i = 0; i < job->n_slots; i++)
        if (!job->slots[i].answered)
            ask.questions[ask.n_questions++] = job->slots[i].bytes;
    struct buffer *out = begin_job(job, 4 + ASK_VALUES);
    encode_uint(out, job->handle_id);
    encode_uint(out, job->allowance);
    const char *path = handle && !handle->open.amount ? handle->version->path : "";
    encode_bytes(out, path, strlen(path));
    encode_bool(out, quarantine_find(&worker->user->quarantine, &job->whole));
    ask_encode(out, &ask);
    for (size_t i = 0; i < job->n_fds; i++)
        channel_give_fd(&worker->link.channel, &job->fds[i]);
    return channel_end(&worker->link.channel) == 0;
}

static bool send_asks(struct worker *worker)
{
    const struct budget *budget = worker->pool->budget;
    FOREACH (job, &worker->waiting, in_worker) {
        if (worker->held.sent_load >= budget->worker_window)
            break;
        allowance_set(job);
        if (job->allowance == 0 ||
            (job->weight == DATA_WEIGHT && budget_segments_are_full(budget, &worker->user->held)))
            link_retry(&worker->link);
        else if (!send_ask(worker, job))
            return false;
    }
    return true;
}

/* Returns where the job's arguments go, or NULL if memory ran out. */
static struct buffer *begin_maintenance(struct worker *worker, const struct job *model,
                                        size_t n_arguments)
{
    struct job *job = job_new(model, NULL, 0);
    if (!job)
        return NULL;
    job_enqueue(job, worker, NULL, NULL);
    return begin_job(job, n_arguments);
}

static bool send_closes(struct worker *worker)
{
    bool trim = worker->trim == MAINTENANCE_WANTED;
    if (worker->closing.failed)
        return false;
    if (worker->closing.count == 0 && !trim)
        return true;
    struct buffer *out =
        begin_maintenance(worker, &(struct job){.kind = JOB_CLOSE, .trim = trim}, 2);
    if (!out)
        return false;
    if (trim)
        worker->trim = MAINTENANCE_SENT;
    encode_uints(out, worker->closing.items, worker->closing.count);
    encode_bool(out, trim);
    vector_deinit(&worker->closing);
    return channel_end(&worker->link.channel) == 0;
}

static bool send_sweep(struct worker *worker)
{
    if (worker->sweep != MAINTENANCE_WANTED)
        return true;
    worker->sweep = MAINTENANCE_SENT;
    return begin_maintenance(worker, &(struct job){.kind = JOB_SWEEP}, 0) &&
           channel_end(&worker->link.channel) == 0;
}

bool dispatch_line(struct worker *worker, size_t slot, int socket, int page)
{
    struct buffer *out = begin_maintenance(worker, &(struct job){.kind = JOB_LINE}, 2);
    link_wake(&worker->link);
    if (!out) {
        close(socket);
        close(page);
        return false;
    }
    encode_uint(out, slot);
    encode_uint(out, worker->own_handles);
    channel_give_fd(&worker->link.channel, &socket);
    channel_give_fd(&worker->link.channel, &page);
    worker->is_broken |= channel_end(&worker->link.channel) != 0;
    return !worker->is_broken;
}

bool dispatch_send(struct worker *worker)
{
    own_jobs_set_limits(worker);
    if (worker->state == WORKER_ACTIVE &&
        !(send_asks(worker) && send_closes(worker) && send_sweep(worker)))
        return false;
    bool is_flushed = link_flush(&worker->link) == 0;
    worker->process.progress->jobs_sent = worker->n_sent;
    return is_flushed;
}

static void invalidate_closed(const struct worker *worker, struct cursor closed,
                              enum invalidation_cause cause)
{
    while (closed.left > 0) {
        struct handle *handle = handle_find(worker->pool, decode_uint(&closed, UINT64_MAX));
        if (handle && handle->worker == worker)
            handles_invalidate(worker->pool, handle->version, cause);
    }
}

static bool finish_maintenance(struct worker *worker, const struct job *job, struct cursor *in)
{
    if (job->kind == JOB_SWEEP)
        worker->sweep = MAINTENANCE_NONE;
    if (job->trim)
        worker->trim = MAINTENANCE_DONE;
    cursor_require(in, decode_status(in) == H5C_OK);
    invalidate_closed(worker, decode_array(in), INVALID_FOR_CHANGE);
    invalidate_closed(worker, decode_array(in), INVALID_FOR_DELETION);
    return cursor_ok(in);
}

static void note_usage(struct worker *worker, const struct job *job, const struct report *report)
{
    struct worker_pool *pool = worker->pool;
    worker->process.private_bytes = report->private_bytes;
    /* Shared libraries count against every user, so one worker's figure for them is capped. */
    worker->process.shared_bytes = MIN(report->shared_bytes, pool->budget->memory / 2);
    if (job->number == 1)
        worker->baseline_bytes = report->private_bytes;
    pool->file_misses += report->opens;
    uint64_t questions = MIN(report->metadata.questions, job->n_slots);
    pool->metadata_questions += questions;
    pool->metadata_hit_ppm += questions * MIN(report->metadata.hit_ppm, MILLION);
    struct handle *handle = handle_find(pool, job->handle_id);
    if (handle)
        CHARGE(&handle->metadata_bytes, &worker->held, metadata_bytes, report->metadata.bytes);
}

static bool finish(struct job *job, struct cursor *in, struct frame *frame, bool declined)
{
    if (job->kind == JOB_LOOK_AHEAD)
        return look_ahead_finish(job, in);
    if (job->kind != JOB_ASK)
        return finish_maintenance(job->worker, job, in);
    return (declined && allowance_retry(job)) || job_finish(job, in, frame, declined);
}

/* Finishes and frees the job, unless the report is malformed. */
static bool take_report(struct job *job, struct cursor *in, struct frame *frame)
{
    struct report report;
    report_decode(in, &report);
    if (!job || !cursor_ok(in))
        return false;
    struct worker *worker = job->worker;
    note_usage(worker, job, &report);
    if (job->kind == JOB_ASK && worker->trim == MAINTENANCE_DONE)
        worker->trim = MAINTENANCE_NONE;
    if (!finish(job, in, frame, report.declined))
        return false;
    worker->n_reported += job->number != OWN_JOB;
    job_free(job);
    return true;
}

static void read_journal(struct worker *worker)
{
    struct ring *journal = &worker->process.progress->journal;
    if (worker->state == WORKER_DISMISSED || ring_used(journal) == 0)
        return;
    struct worker_pool *pool = worker->pool;
    int rc;
    for (size_t n = 0; !worker->is_broken && n < MOST_RECORDS_AT_ONCE &&
                       (rc = ring_take(journal, &pool->journal_record)) != 0;
         n++) {
        struct frame frame = {.body = buffer_bytes(&pool->journal_record)};
        struct cursor in = parser_start(&pool->journal_parser, frame.body, RING_BYTES);
        pool->loop->traffic += frame.body.size;
        worker->is_broken = rc < 0 || !(worker->own ? take_report(worker->own, &in, &frame)
                                                    : own_job_start(worker, &in));
    }
    own_jobs_set_limits(worker);
    if (worker->is_broken)
        link_wake(&worker->link);
}

void dispatch_read_journals(struct worker_pool *pool)
{
    FOREACH (worker, &pool->workers, in_pool)
        read_journal(worker);
}

static bool take_frame(struct worker *worker, struct frame *frame)
{
    const struct job *job = TAILQ_FIRST(&worker->sent);
    /* A sweep may name handles that the journal has made. An ask's look-ahead comes later. */
    if (job && job->kind != JOB_ASK)
        read_journal(worker);
    struct cursor in = parser_start(&worker->pool->loop->parser, frame->body, REPLY_MAX_BYTES / 16);
    return take_report(TAILQ_FIRST(&worker->sent), &in, frame);
}

int dispatch_receive(struct worker *worker)
{
    int rc = link_receive(&worker->link), n = 0;
    struct frame frame;
    while (!rc && (rc = channel_next(&worker->link.channel, &frame)) > 0) {
        bool is_nudge = frame.body.size == 0;
        rc = is_nudge || take_frame(worker, &frame) ? 0 : -1;
        n += !is_nudge;
    }
    read_journal(worker);
    return rc || worker->is_broken ? -1 : n;
}

void dispatch_receive_last(struct worker *worker)
{
    for (uint64_t traffic = UINT64_MAX; traffic != worker->link.loop->traffic;) {
        traffic = worker->link.loop->traffic;
        worker->link.readable = true;
        if (dispatch_receive(worker) < 0)
            return;
    }
}
