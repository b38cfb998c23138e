#include "server/pool/job_queue.h"

#include "proto/rpc/question.h"
#include "server/os/closer.h"
#include "server/pool/handles.h"

struct job *job_new(const struct job *model, const struct job_slot *slots, size_t n_slots)
{
    size_t bytes = sizeof *model + n_slots * sizeof *slots + model->n_fds * sizeof(int);
    for (size_t i = 0; i < n_slots; i++)
        bytes += slots[i].bytes.size;
    struct job *job = malloc(bytes);
    if (!job)
        return NULL;
    *job = *model;
    job->bytes = bytes;
    job->n_slots = n_slots;
    job->weight = job->multi_file == SINGLE_FILE ? METADATA_WEIGHT : DATA_WEIGHT;
    job->fds = (int *)&job->slots[n_slots];
    char *end = (char *)&job->fds[job->n_fds];
    for (size_t i = 0; i < n_slots; i++) {
        job->slots[i] = slots[i];
        job->slots[i].bytes.data = end;
        end = mempcpy(end, slots[i].bytes.data, slots[i].bytes.size);
        if (!slots[i].answered && question_reads_data(slots[i].bytes))
            job->weight = DATA_WEIGHT;
    }
    return job;
}

void job_enqueue(struct job *job, struct worker *worker, struct requester *requester, int *fds)
{
    assert(worker_is_alive(worker));
    for (size_t i = 0; i < job->n_fds; i++) {
        job->fds[i] = fds[i];
        fds[i] = -1;
    }
    job->worker = worker;
    job->serial = ++worker->pool->last_job_serial;
    TAILQ_INSERT_TAIL(&worker->waiting, job, in_worker);
    CHARGE(&job->charges.load, &worker->held, load, job->weight);
    CHARGE(&job->charges.fds, &worker->held, fds, job->n_fds);
    CHARGE(&job->charges.exclusive, &worker->held, exclusive_jobs, job->exclusive);
    if (!requester)
        return;
    job->requester = requester;
    requester->stays_in_file = requester->last_handle_id == job->handle_id;
    requester->last_handle_id = job->handle_id;
    TAILQ_INSERT_TAIL(&requester->jobs, job, in_requester);
    CHARGE(&job->charges.requester_load, &requester->held, load, job->weight);
    CHARGE(&job->charges.requester_bytes, &requester->held, job_bytes, job->bytes);
}

void job_note_sent(struct job *job)
{
    struct worker *worker = job->worker;
    assert(worker->state == WORKER_ACTIVE && job->number == 0);
    TAILQ_REMOVE(&worker->waiting, job, in_worker);
    TAILQ_INSERT_TAIL(&worker->sent, job, in_worker);
    job->number = ++worker->n_sent;
    CHARGE(&job->charges.sent_load, &worker->held, sent_load, job->weight);
}

void job_adopt(struct job *job, struct worker *worker)
{
    assert(!worker->own && job->n_fds == 0);
    job->worker = worker;
    job->serial = ++worker->pool->last_job_serial;
    job->number = OWN_JOB;
    job->asked_at = monotonic_ns();
    worker->own = job;
}

/* Detaches the job from its requester, which gets the outcome unless that is NULL. */
static void conclude(struct job *job, const struct job_outcome *outcome)
{
    if (!job->requester)
        return;
    if (outcome)
        job->requester->deliver(job->requester, job->request_id, outcome);
    TAILQ_REMOVE(&job->requester->jobs, job, in_requester);
    charge_refund(&job->charges.requester_load);
    charge_refund(&job->charges.requester_bytes);
    job->requester = NULL;
}

void job_free(struct job *job)
{
    struct job_list *list = job->number ? &job->worker->sent : &job->worker->waiting;
    if (job->number == OWN_JOB)
        job->worker->own = NULL;
    else
        TAILQ_REMOVE(list, job, in_worker);
    if (job->worker->user->background.running == job)
        job->worker->user->background.running = NULL;
    charge_refund(&job->charges.load);
    charge_refund(&job->charges.sent_load);
    charge_refund(&job->charges.fds);
    charge_refund(&job->charges.exclusive);
    conclude(job, NULL);
    struct handle *handle = handle_find(job->worker->pool, job->handle_id);
    if (handle)
        handle->n_long_jobs -= job_is_long(job);
    if (handle && --handle->n_jobs == 0 && !handle->open.amount)
        handle_close(handle);
    for (size_t i = 0; i < job->n_fds; i++)
        if (job->fds[i] >= 0)
            closer_release(job->fds[i]);
    free(job);
}

void requester_deinit(struct requester *requester)
{
    FOREACH (job, &requester->jobs, in_requester) {
        conclude(job, NULL);
        if (!job->number)
            job_free(job);
    }
    account_close(&requester->held);
}

struct job *job_running(const struct worker *worker)
{
    uint64_t number = worker->process.progress->jobs_started;
    if (number == worker->process.progress->jobs_finished)
        return worker->own;
    FOREACH (job, &worker->sent, in_worker)
        if (job->number == number)
            return job;
    return NULL;
}

struct job *job_running_ask(const struct worker *worker)
{
    struct job *job = job_running(worker);
    return job && job->kind == JOB_ASK ? job : NULL;
}

const struct job_slot *job_running_slot(const struct job *job)
{
    uint64_t index = job->worker->process.progress->question;
    for (size_t i = 0; i < job->n_slots; i++)
        if (!job->slots[i].answered && index-- == 0)
            return &job->slots[i];
    return NULL;
}

void job_fail(struct job *job, int status, const char *cause)
{
    conclude(job, &(struct job_outcome){.status = status, .cause = cause});
}

void job_fail_slot(struct job *job, const struct job_slot *slot, int status, const char *cause)
{
    if (!slot) {
        job_fail(job, status, cause);
        return;
    }
    struct answer answers[ASK_MAX_QUESTIONS];
    for (size_t i = 0; i < job->n_slots; i++)
        answers[i] = ANSWER_AGAIN;
    answers[slot - job->slots] = (struct answer){.status = status, .body = {cause, strlen(cause)}};
    conclude(job, &(struct job_outcome){.flags = job->live ? REPLY_LIVE : 0,
                                        .answers = answers,
                                        .n_answers = job->n_slots});
}

static bool finish_failed(struct job *job, int status, struct cursor *in)
{
    const char *cause = decode_text(in, in->parser->zone);
    if (!cursor_ok(in))
        return false;
    job_fail(job, status, cause);
    struct handle *handle = handle_find(job->worker->pool, job->handle_id);
    if (handle)
        handle_close(handle);
    return true;
}

/* Puts the worker's answers between those that the cache gave. */
static bool merge_answers(const struct job *job, struct cursor *in, bool live, size_t n_fds,
                          struct answer *answers)
{
    struct cursor given = decode_array(in);
    size_t n_segments = 0;
    for (size_t i = 0; i < job->n_slots; i++) {
        if (!job->slots[i].answered)
            answer_decode(&given, &answers[i]);
        else
            answers[i] = live ? ANSWER_AGAIN : slot_answer(&job->slots[i]);
        n_segments += answers[i].in_segment;
    }
    return cursor_require(in, n_segments == n_fds);
}

struct version *job_keep_catalog(const struct job *job, struct bytes catalog)
{
    struct user *user = job->worker->user;
    struct version *version = version_find(&user->cache, &job->seen);
    bool is_looking_ahead = job->kind == JOB_LOOK_AHEAD;
    size_t n = version ? version_put_catalog(version, catalog, is_looking_ahead) : 0;
    if (is_looking_ahead || job->catalog.scope)
        user->pool->prefetched += n;
    return version;
}

static void remember(const struct job *job, bool live, const struct answer *answers,
                     struct bytes catalog)
{
    struct worker *worker = job->worker;
    /* The catalog goes first: the store keeps a walk's summary only if it has lost none of that. */
    struct version *version = job_keep_catalog(job, live ? (struct bytes){"", 0} : catalog);
    if (version && live)
        handles_invalidate(worker->pool, version, INVALID_FOR_WRITER);
    for (size_t i = 0; version && !live && i < job->n_slots; i++)
        if (!job->slots[i].answered)
            version_put(version, job->slots[i].bytes, &answers[i]);
    struct handle *handle = handle_find(worker->pool, job->handle_id);
    if (handle)
        handle_confirm(handle);
}

bool job_finish(struct job *job, struct cursor *in, struct frame *frame, bool declined)
{
    int status = decode_status(in);
    if (status != H5C_OK)
        return finish_failed(job, status, in);
    uint64_t flags = decode_uint(in, UINT32_MAX);
    struct answer answers[ASK_MAX_QUESTIONS];
    if (!merge_answers(job, in, flags & REPLY_LIVE, frame->n_fds, answers))
        return false;
    struct bytes catalog = decode_bytes(in);
    struct version *version = job->cacheable && !(flags & REPLY_LIVE)
                                  ? version_find(&job->worker->user->cache, &job->seen)
                                  : NULL;
    if (!cursor_ok(in))
        return false;
    /* Guesses about a new file go with the next reply, also if they have overtaken this report. */
    if (flags & REPLY_OPENED && job->catalog.scope != CATALOG_WHOLE)
        version = NULL;
    conclude(job, &(struct job_outcome){.flags = flags,
                                        .answers = answers,
                                        .n_answers = job->n_slots,
                                        .fds = frame->fds,
                                        .wanted = job->catalog,
                                        .catalog = catalog,
                                        .version = version});
    if (job->cacheable)
        remember(job, flags & REPLY_LIVE, answers, catalog);
    struct quarantine_entry *entry = quarantine_find(&job->worker->user->quarantine, &job->whole);
    if (entry && !declined)
        quarantine_note_success(entry);
    return true;
}
