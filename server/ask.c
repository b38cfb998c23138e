#include "server/ask.h"

#include <errno.h>

#include "proto/rpc/question.h"
#include "server/catalog.h"
#include "server/daemon.h"
#include "server/dispatch.h"
#include "server/staffing.h"

#define LONG_JOB_QUESTIONS 32
#define SET_ASIDE "it took a worker down before, and is set aside until the file changes"

static const struct answer again = {.status = STATUS_AGAIN, .body = {"", 0}};

/* The descriptor is the reader's proof that it may know what the file holds. */
static int check_descriptor(int fd, const struct stamp *claimed, struct stamp *stamp,
                            const char **cause)
{
    int flags = fcntl(fd, F_GETFL), mode = flags & O_ACCMODE;
    if (flags < 0 || flags & O_PATH || (mode != O_RDONLY && mode != O_RDWR)) {
        *cause = "the descriptor is not open for reading";
        return H5C_ERR_PERMISSION;
    }
    struct file_status status;
    int rc = stat_fd(fd, STAT_CACHED, &status);
    if (rc == -EACCES || rc == -EPERM) {
        *cause = "its file system does not let the daemon's account in";
        return H5C_ERR_PERMISSION;
    }
    if (rc) {
        *cause = strerror(-rc);
        return rc == -ESTALE ? H5C_ERR_CHANGED : H5C_ERR_IO;
    }
    *stamp = stamp_like(&status, claimed);
    *cause = "it is not a regular file";
    return S_ISREG(status.mode) ? H5C_OK : H5C_ERR_NOT_HDF5;
}

static int check_descriptors(const struct daemon *daemon, const struct frame *frame,
                             struct job *job, const char **cause)
{
    if (frame->n_fds > daemon->budget.max_fds / 2) {
        *cause = "it has more members than half of the daemon's descriptor limit";
        return H5C_ERR_LIMIT;
    }
    int status = check_descriptor(frame->fds[0], &job->claim.stamp, &job->seen, cause);
    job->whole = job->seen;
    for (size_t i = 1; !status && i < frame->n_fds; i++) {
        struct stamp member = {0};
        status = check_descriptor(frame->fds[i], &job->claim.stamp, &member, cause);
        job->whole.size += hash_bytes(&member, sizeof member);
        job->whole.ctime = MAX(job->whole.ctime, member.ctime);
    }
    return status;
}

/*
 * Decides whether the job's answers may be kept, and returns the version that has earlier ones.
 * A reader that has only just met a stamp from another clock cannot tell its age, but we may.
 */
static struct version *judge_stamp(struct user *user, struct job *job, int fd)
{
    struct claim *claim = &job->claim;
    struct version *version = version_observe(user, &job->seen);
    bool is_named = job->spread == SPREAD_SINGLE && stamp_equal(&job->seen, &claim->stamp);
    if (is_named && version)
        claim->age = version_learn_age(version, claim->age);
    job->live = stamp_trust(&job->whole, claim->traits, claim->age) != TRUST_SETTLED;
    job->cacheable = is_named && !job->live;
    if (is_named && job->live && !stamp_is_ours(&job->seen, claim->traits) &&
        !(claim->traits & FS_MADE_UP_STAMPS))
        version_note_sighting(user, &job->seen, fd);
    return job->cacheable ? version : NULL;
}

/* Fills a slot for each question, and returns how many are left for a worker. */
static size_t consult_cache(struct counts *counts, struct version *version,
                            const struct record *record, const struct ask *ask, struct slot *slots)
{
    size_t n_left = 0, reply_bytes = 0;
    for (size_t i = 0; i < ask->n_questions; i++) {
        struct bytes question = ask->questions[i];
        struct answer answer = again;
        bool full = reply_bytes >= REPLY_FULL_BYTES, metadata = !question_reads_data(question);
        bool hit = !full && metadata && version && cache_find(version, question, &answer);
        if (full || hit) {
            slots[i] = (struct slot){true, answer.status, answer.body};
            reply_bytes += answer.body.size;
            counts->layout_hits += hit;
        } else if (record_forbids(record, question)) {
            slots[i] = (struct slot){true, H5C_ERR_CRASHED, {SET_ASIDE, strlen(SET_ASIDE)}};
        } else {
            slots[i] = (struct slot){.bytes = question};
            counts->layout_misses += metadata;
            n_left++;
        }
    }
    return n_left;
}

static struct answer slot_answer(const struct slot *slot)
{
    return (struct answer){.status = slot->status, .body = slot->bytes};
}

/* `fds` holds a descriptor for each answer in a segment. */
static void reply(struct connection *connection, uint64_t id, uint64_t flags,
                  const struct answer *answers, size_t n_answers, int *fds)
{
    struct buffer *out = reply_begin(&connection->link.channel, id, 2);
    encode_uint(out, flags);
    encode_array(out, n_answers);
    size_t reply_bytes = 0;
    for (size_t i = 0; i < n_answers; i++) {
        const struct answer *answer = &answers[i];
        if (answer->in_segment)
            connection_give_segment(connection, fds++, answer->body.size);
        else if (reply_bytes >= REPLY_FULL_BYTES)
            answer = &again;
        else
            reply_bytes += answer->body.size;
        answer_encode(out, answer);
    }
    connection_end_reply(connection);
}

static void reply_from_slots(struct connection *connection, uint64_t id, const struct slot *slots,
                             size_t n_slots)
{
    struct answer answers[ASK_MAX_QUESTIONS];
    for (size_t i = 0; i < n_slots; i++)
        answers[i] = slot_answer(&slots[i]);
    reply(connection, id, REPLY_KNOWN, answers, n_slots, NULL);
}

/* The job has its own copy of the slots' bytes, since neither the request nor the cache lasts. */
static struct job *job_with_slots(const struct job *model, const struct slot *slots, size_t n_slots)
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

/*
 * The handle that should take the job, or NULL for a new one. Opening a file again pays only if its
 * workers are at work on that very file, the job is a long one, and another has less to do.
 */
static struct handle *choose_handle(const struct version *version, const struct job *job,
                                    const struct worker *idlest)
{
    struct handle *best = version->handles;
    bool all_busy = true;
    for (struct handle *handle = best; handle; handle = handle->next_of_version) {
        all_busy &= handle->n_jobs > 0 && handle->worker != idlest;
        if (handle->worker->load < best->worker->load)
            best = handle;
    }
    bool is_long = job->weight == DATA_WEIGHT || job->n_slots >= LONG_JOB_QUESTIONS;
    if (job->hungry)
        return best;
    return best && all_busy && is_long && idlest && idlest->load < best->worker->load ? NULL : best;
}

/* A worker that has the file, or gets it now. NULL if there is none. */
static struct worker *route(struct user *user, struct job *job, int fd)
{
    struct worker *worker = pool_find_stuck(user, &job->seen);
    if (worker)
        return worker;
    worker = staffing_pick(user);
    struct version *version = job->cacheable ? version_obtain(user, &job->seen, fd) : NULL;
    if (!version)
        return worker;
    version_learn_age(version, job->claim.age);
    struct handle *handle = choose_handle(version, job, worker);
    if (!handle && worker)
        handle = handle_new(version, worker);
    if (handle) {
        worker = handle->worker;
        job->handle_id = handle->id;
        handle->n_jobs++;
        handle_touch(handle);
    }
    version_free_if_unused(version);
    return worker;
}

static void start_job(struct connection *connection, struct job *job, int *fds)
{
    struct worker *worker = route(connection->user, job, fds[0]);
    if (!worker) {
        /* If it wants none, that is because other users keep all of them busy. */
        connection_refuse(connection, job->request_id,
                          connection->user->wanted_workers ? H5C_ERR_LIMIT : STATUS_AGAIN,
                          "the daemon cannot start a worker process");
        free(job);
        return;
    }
    for (size_t i = 0; i < job->n_fds; i++) {
        job->fds[i] = fds[i];
        fds[i] = -1;
    }
    job->asked_at = monotonic_ns();
    job->connection = connection;
    LIST_INSERT_HEAD(&connection->jobs, job, in_connection);
    connection->job_weight += job->weight;
    connection->job_bytes += job->bytes;
    dispatch_queue(worker, job);
}

void ask_start(struct connection *connection, uint64_t id, const struct ask *ask,
               struct frame *frame)
{
    struct user *user = connection->user;
    struct job model = {.kind = JOB_ASK,
                        .weight = ask->spread == SPREAD_SINGLE ? METADATA_WEIGHT : DATA_WEIGHT,
                        .request_id = id,
                        .spread = ask->spread,
                        .n_fds = frame->n_fds,
                        .claim = ask->claim};
    const char *cause;
    int status = check_descriptors(user->daemon, frame, &model, &cause);
    if (status) {
        connection_refuse(connection, id, status, cause);
        return;
    }
    struct version *version = judge_stamp(user, &model, frame->fds[0]);
    if (version)
        version->used_at = monotonic_ns();
    if (version && version->handles)
        handle_touch(version->handles);

    struct slot slots[ASK_MAX_QUESTIONS];
    struct job *job = NULL;
    const struct record *record = quarantine_find(&user->quarantine, &model.whole);
    model.hungry = record && record->hungry;
    if (consult_cache(&user->daemon->counts, version, record, ask, slots) == 0 &&
        ask->n_questions > 0)
        reply_from_slots(connection, id, slots, ask->n_questions);
    else if (record && record->guilty)
        connection_refuse(connection, id, H5C_ERR_CRASHED, SET_ASIDE);
    else if ((job = job_with_slots(&model, slots, ask->n_questions)))
        start_job(connection, job, frame->fds);
    else
        connection_refuse(connection, id, H5C_ERR_NO_MEMORY, "the daemon is out of memory");
}

void ask_for_catalog(struct connection *connection, uint64_t id, const struct stamp *claimed,
                     uint64_t n_had, int fd)
{
    struct stamp seen;
    const char *cause;
    int status = check_descriptor(fd, claimed, &seen, &cause);
    if (status) {
        connection_refuse(connection, id, status, cause);
        return;
    }
    struct version *version = version_observe(connection->user, &seen);
    const struct catalog *catalog =
        version && stamp_equal(&seen, claimed) ? catalog_obtain(version) : NULL;
    bool is_news = catalog && catalog->n_answers > n_had && connection_may_give_fd(connection);
    int copy = is_news ? fcntl(catalog->fd, F_DUPFD_CLOEXEC, 0) : -1;
    struct buffer *out = reply_begin(&connection->link.channel, id, 2);
    encode_uint(out, copy < 0 ? 0 : catalog->n_answers);
    encode_uint(out, copy < 0 ? 0 : catalog->size);
    if (copy >= 0)
        connection_give_segment(connection, &copy, catalog->size);
    connection_end_reply(connection);
}

void ask_remainder(const struct job *job, struct ask *ask)
{
    ask->claim = job->claim;
    ask->spread = job->spread;
    ask->n_questions = 0;
    for (size_t i = 0; i < job->n_slots; i++)
        if (!job->slots[i].answered)
            ask->questions[ask->n_questions++] = job->slots[i].bytes;
}

void ask_detach(struct job *job)
{
    struct connection *connection = job->connection;
    if (!connection)
        return;
    LIST_REMOVE(job, in_connection);
    connection->job_weight -= job->weight;
    connection->job_bytes -= job->bytes;
    job->connection = NULL;
}

void ask_fail(struct job *job, int status, const char *cause)
{
    if (job->connection)
        connection_refuse(job->connection, job->request_id, status, cause);
    ask_detach(job);
}

void ask_fail_slot(struct job *job, const struct slot *slot, int status, const char *cause)
{
    if (!slot) {
        ask_fail(job, status, cause);
        return;
    }
    struct answer answers[ASK_MAX_QUESTIONS];
    for (size_t i = 0; i < job->n_slots; i++)
        answers[i] = again;
    answers[slot - job->slots] = (struct answer){.status = status, .body = {cause, strlen(cause)}};
    if (job->connection)
        reply(job->connection, job->request_id, job->live ? REPLY_LIVE : 0, answers, job->n_slots,
              NULL);
    ask_detach(job);
}

const struct slot *ask_slot_of(const struct job *job, uint64_t index)
{
    for (size_t i = 0; i < job->n_slots; i++)
        if (!job->slots[i].answered && index-- == 0)
            return &job->slots[i];
    return NULL;
}

static bool finish_failed(struct job *job, int status, struct cursor *in)
{
    const char *cause = decode_text(in, in->parser->zone);
    if (!cursor_ok(in))
        return false;
    ask_fail(job, status, cause);
    struct handle *handle = handle_find(&job->worker->user->daemon->handles, job->handle_id);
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
            answers[i] = live ? again : slot_answer(&job->slots[i]);
        n_segments += answers[i].in_segment;
    }
    return cursor_require(in, n_segments == n_fds);
}

static void remember(const struct job *job, bool live, const struct answer *answers)
{
    struct user *user = job->worker->user;
    struct version *version = job->cacheable ? version_find(user, &job->seen) : NULL;
    if (version && live) {
        version_invalidate(version, INVALID_FOR_WRITER);
    } else if (version) {
        for (size_t i = 0; i < job->n_slots; i++)
            if (!job->slots[i].answered)
                cache_offer(version, job->slots[i].bytes, &answers[i]);
    }
    struct handle *handle = handle_find(&user->daemon->handles, job->handle_id);
    if (handle)
        handle_confirm(handle);
}

bool ask_finish(struct job *job, struct cursor *in, struct frame *frame, bool starved)
{
    int status = decode_status(in);
    if (status != H5C_OK)
        return finish_failed(job, status, in);
    uint64_t flags = decode_uint(in, UINT32_MAX);
    struct answer answers[ASK_MAX_QUESTIONS];
    if (!merge_answers(job, in, flags & REPLY_LIVE, frame->n_fds, answers))
        return false;
    if (job->connection)
        reply(job->connection, job->request_id, flags, answers, job->n_slots, frame->fds);
    ask_detach(job);
    if (job->cacheable)
        remember(job, flags & REPLY_LIVE, answers);
    struct record *record = quarantine_find(&job->worker->user->quarantine, &job->whole);
    if (record && !starved)
        record_note_success(record);
    return true;
}
