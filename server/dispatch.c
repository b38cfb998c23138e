#include "server/dispatch.h"

#include "server/allowance.h"
#include "server/closer.h"
#include "server/daemon.h"
#include "server/shortage.h"

static struct daemon *daemon_of(const struct worker *worker)
{
    return worker->user->daemon;
}

static void adopt(struct worker *worker, struct job *job)
{
    job->worker = worker;
    job->serial = ++daemon_of(worker)->pool.last_serial;
    worker->load += job->weight;
    worker->user->n_fds += job->n_fds;
    daemon_of(worker)->pool.n_jobs++;
    daemon_of(worker)->pool.n_hungry_jobs += job->hungry;
    daemon_of(worker)->pool.n_job_fds += job->n_fds;
    TAILQ_INSERT_TAIL(&worker->waiting, job, in_worker);
}

void dispatch_queue(struct worker *worker, struct job *job)
{
    adopt(worker, job);
    worker->asked_at = job->asked_at;
    link_wake(&worker->link);
}

void dispatch_drop(struct job *job)
{
    struct worker *worker = job->worker;
    struct daemon *daemon = daemon_of(worker);
    struct job_list *list = job->number ? &worker->sent : &worker->waiting;
    TAILQ_REMOVE(list, job, in_worker);
    worker->load -= job->weight;
    worker->user->n_fds -= job->n_fds;
    worker->sent_weight -= job->number ? job->weight : 0;
    daemon->pool.n_jobs--;
    daemon->pool.n_hungry_jobs -= job->hungry;
    daemon->pool.n_job_fds -= job->n_fds;
    ask_detach(job);
    struct handle *handle = handle_find(&daemon->handles, job->handle_id);
    if (handle && --handle->n_jobs == 0 && !handle->open)
        handle_close(handle);
    for (size_t i = 0; i < job->n_fds; i++)
        if (job->fds[i] >= 0)
            closer_release(job->fds[i]);
    free(job);
}

void dispatch_close(struct worker *worker, uint64_t handle_id)
{
    if (worker->state != WORKER_ACTIVE)
        return;
    encode_uint(&worker->closing, handle_id);
    worker->n_closing++;
    link_wake(&worker->link);
}

void dispatch_sweep(struct worker *worker)
{
    if (worker->sweep == CHORE_NONE)
        worker->sweep = CHORE_WANTED;
    link_wake(&worker->link);
}

void dispatch_trim(struct worker *worker)
{
    worker->trim = CHORE_WANTED;
    link_wake(&worker->link);
}

static struct buffer *begin_job(struct job *job, size_t n_arguments)
{
    struct worker *worker = job->worker;
    TAILQ_REMOVE(&worker->waiting, job, in_worker);
    TAILQ_INSERT_TAIL(&worker->sent, job, in_worker);
    job->number = ++worker->n_sent;
    worker->sent_weight += job->weight;
    struct buffer *out = channel_begin(&worker->link.channel);
    encode_array(out, 1 + n_arguments);
    encode_uint(out, job->kind);
    return out;
}

static bool send_ask(struct worker *worker, struct job *job)
{
    struct daemon *daemon = daemon_of(worker);
    /* The close of a handle overtakes waiting jobs, which must not open it again. */
    if (!handle_find(&daemon->handles, job->handle_id))
        job->handle_id = NO_HANDLE;
    struct ask ask;
    ask_remainder(job, &ask);
    struct buffer *out = begin_job(job, 2 + ASK_VALUES);
    encode_uint(out, job->handle_id);
    encode_uint(out, job->allowance);
    ask_encode(out, &ask);
    for (size_t i = 0; i < job->n_fds; i++)
        channel_give_fd(&worker->link.channel, &job->fds[i]);
    return channel_end(&worker->link.channel) == 0;
}

static bool send_asks(struct worker *worker)
{
    struct daemon *daemon = daemon_of(worker);
    for (struct job *job = TAILQ_FIRST(&worker->waiting), *next;
         job && worker->sent_weight < daemon->budget.worker_window; job = next) {
        next = TAILQ_NEXT(job, in_worker);
        allowance_set(daemon, job);
        if (job->allowance == 0 ||
            (job->weight == DATA_WEIGHT && budget_segments_are_full(worker->user)))
            link_retry(&worker->link);
        else if (!send_ask(worker, job))
            return false;
    }
    return true;
}

static struct job *new_chore(struct worker *worker, enum job_kind kind)
{
    struct job *job = malloc(sizeof *job);
    if (job) {
        *job = (struct job){.kind = kind, .weight = METADATA_WEIGHT};
        adopt(worker, job);
    }
    return job;
}

static bool send_closes(struct worker *worker)
{
    if (worker->n_closing == 0 && worker->trim != CHORE_WANTED)
        return true;
    struct job *job = worker->closing.failed ? NULL : new_chore(worker, JOB_CLOSE);
    if (!job)
        return false;
    job->trim = worker->trim == CHORE_WANTED;
    if (job->trim)
        worker->trim = CHORE_SENT;
    struct buffer *out = begin_job(job, 2);
    encode_array(out, worker->n_closing);
    buffer_append(out, worker->closing.data, worker->closing.size);
    encode_bool(out, job->trim);
    buffer_reset(&worker->closing);
    worker->n_closing = 0;
    return channel_end(&worker->link.channel) == 0;
}

static bool send_sweep(struct worker *worker)
{
    if (worker->sweep != CHORE_WANTED)
        return true;
    struct job *job = new_chore(worker, JOB_SWEEP);
    if (!job)
        return false;
    worker->sweep = CHORE_SENT;
    begin_job(job, 0);
    return channel_end(&worker->link.channel) == 0;
}

static void invalidate_closed(const struct worker *worker, struct cursor closed,
                              enum invalidation_cause cause)
{
    while (closed.left > 0) {
        uint64_t id = decode_uint(&closed, UINT64_MAX);
        struct handle *handle = handle_find(&daemon_of(worker)->handles, id);
        if (handle && handle->worker == worker)
            version_invalidate(handle->version, cause);
    }
}

static bool finish_chore(struct worker *worker, const struct job *job, struct cursor *in)
{
    if (job->kind == JOB_SWEEP)
        worker->sweep = CHORE_NONE;
    if (job->trim)
        worker->trim = CHORE_DONE;
    cursor_require(in, decode_status(in) == H5C_OK);
    invalidate_closed(worker, decode_array(in), INVALID_FOR_CHANGE);
    invalidate_closed(worker, decode_array(in), INVALID_FOR_DELETION);
    return cursor_ok(in);
}

static void note_metadata_use(const struct job *job, const struct metadata_use *use)
{
    struct daemon *daemon = daemon_of(job->worker);
    uint64_t questions = MIN(use->questions, job->n_slots);
    daemon->counts.metadata_questions += questions;
    daemon->counts.metadata_hit_ppm += questions * MIN(use->hit_ppm, MILLION);
    struct handle *handle = handle_find(&daemon->handles, job->handle_id);
    if (handle) {
        job->worker->metadata_bytes += use->bytes - handle->metadata_bytes;
        handle->metadata_bytes = use->bytes;
    }
}

static bool take_report(struct worker *worker, struct frame *frame)
{
    struct daemon *daemon = daemon_of(worker);
    struct job *job = TAILQ_FIRST(&worker->sent);
    struct cursor in = parser_start(&daemon->parser, frame->body, REPLY_MAX_BYTES / 16);
    struct report report;
    report_decode(&in, &report);
    if (!job || !cursor_ok(&in))
        return false;
    worker->memory.private_bytes = report.private_bytes;
    /* Whatever a worker claims for the libraries would count against every user. */
    worker->memory.shared_bytes = MIN(report.shared_bytes, daemon->options.memory / 2);
    if (job->number == 1)
        worker->newborn_bytes = report.private_bytes;
    daemon->counts.file_misses += report.opens;
    note_metadata_use(job, &report.metadata);
    if (job->kind == JOB_ASK && worker->trim == CHORE_DONE)
        worker->trim = CHORE_NONE;
    bool is_repeated = job->kind == JOB_ASK && report.starved && shortage_retry(job);
    if (!is_repeated && !(job->kind == JOB_ASK ? ask_finish(job, &in, frame, report.starved)
                                               : finish_chore(worker, job, &in)))
        return false;
    worker->n_reported++;
    dispatch_drop(job);
    return true;
}

/* How many there were, or -1 if the worker is beyond use. */
static int take_reports(struct worker *worker)
{
    if (link_receive(&worker->link))
        return -1;
    struct frame frame;
    int rc, n = 0;
    for (; (rc = channel_next(&worker->link.channel, &frame)) > 0; n++)
        if (!take_report(worker, &frame))
            return -1;
    return rc ? -1 : n;
}

void dispatch_drain(struct worker *worker)
{
    for (uint64_t traffic = UINT64_MAX; traffic != worker->link.loop->traffic;) {
        traffic = worker->link.loop->traffic;
        worker->link.readable = true;
        if (take_reports(worker) < 0)
            return;
    }
}

static bool send_jobs(struct worker *worker)
{
    if (worker->state == WORKER_ACTIVE &&
        !(send_asks(worker) && send_closes(worker) && send_sweep(worker)))
        return false;
    return link_flush(&worker->link) == 0;
}

void dispatch_serve(struct link *link)
{
    struct worker *worker = CONTAINER_OF(link, struct worker, link);
    int n_reports = take_reports(worker);
    if (n_reports > 0 && worker->state == WORKER_SIDELINED &&
        worker->n_reported >= worker->stuck_job)
        pool_dismiss(worker);
    else if (n_reports > 0)
        link_wake(link); /* the replies go out first, and then the next jobs */
    else if (n_reports < 0 || !send_jobs(worker))
        pool_lose(worker);
}
