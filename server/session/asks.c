#include "server/session/asks.h"

#include "proto/rpc/question.h"
#include "server/jobs/reader_fd.h"
#include "server/pool/allowance.h"
#include "server/pool/background_queue.h"
#include "server/pool/dispatch.h"
#include "server/pool/handles.h"
#include "server/pool/scheduler.h"
#include "server/pool/worker_lines.h"

#define SET_ASIDE "it took a worker down before, and is set aside until the file changes"

static int check_descriptors(const struct budget *budget, const struct frame *frame,
                             struct job *job, const char **cause)
{
    if (frame->n_fds > budget->max_fds / 2) {
        *cause = "it has more members than half of the daemon's descriptor limit";
        return H5C_ERR_LIMIT;
    }
    int status = reader_fd_check(frame->fds[0], &job->expected.stamp, &job->seen, cause);
    job->whole = job->seen;
    for (size_t i = 1; !status && i < frame->n_fds; i++) {
        struct stamp member = {0};
        status = reader_fd_check(frame->fds[i], &job->expected.stamp, &member, cause);
        job->whole.size += hash_bytes(&member, sizeof member);
        job->whole.ctime = MAX(job->whole.ctime, member.ctime);
    }
    return status;
}

/*
 * Decides whether the job's answers may be cached, and if so returns the version that has earlier
 * answers. A reader that has only just seen a file server's stamp cannot tell its age, but the
 * daemon may have seen that stamp before.
 */
static struct version *classify_stamp(struct user *user, struct job *job, int fd)
{
    struct expected_stamp *expected = &job->expected;
    struct version *version = handles_observe(user, &job->seen, expected->fingerprint);
    bool is_named = job->multi_file == SINGLE_FILE && stamp_equal(&job->seen, &expected->stamp);
    if (is_named && version)
        expected->age = version_learn_age(version, expected->age);
    job->live = stamp_trust(&job->whole, expected->traits, expected->age) != TRUST_SETTLED;
    job->cacheable = is_named && !job->live;
    if (is_named && job->live && !stamp_is_ours(&job->seen, expected->traits) &&
        !(expected->traits & FS_MADE_UP_STAMPS))
        version_note_first_seen(&user->cache, &job->seen, fd);
    return job->cacheable ? version : NULL;
}

static bool find_cached(const struct user *user, const struct job *job, struct version *version,
                        struct bytes question, struct answer *answer)
{
    return question.size > 0 &&
           ((version && version_get(version, question, answer)) ||
            store_get(user->pool->cache->store, user->uid, &job->expected, question, answer));
}

/* Fills a slot for each question, and returns how many are left for a worker. */
static size_t consult_cache(const struct user *user, const struct job *job, struct version *version,
                            const struct quarantine_entry *entry, const struct ask *ask,
                            struct job_slot *slots)
{
    struct answer_cache *cache = user->pool->cache;
    size_t n_left = 0, reply_bytes = 0;
    for (size_t i = 0; i < ask->n_questions; i++) {
        struct bytes question = ask->questions[i];
        struct answer answer = ANSWER_AGAIN;
        /* A walk that follows another question is wanted only if a worker must answer that one. */
        bool follows = i > 0 && question_is(question, QUESTION_WALK) &&
                       !question_is(ask->questions[i - 1], QUESTION_WALK);
        if (follows && slots[i - 1].answered) {
            slots[i] = (struct job_slot){true, H5C_OK, {"", 0}};
            continue;
        }
        bool full = reply_bytes >= REPLY_FULL_BYTES, metadata = !question_reads_data(question);
        bool hit = !full && metadata && job->cacheable &&
                   (find_cached(user, job, version, question, &answer) ||
                    find_cached(user, job, version, question_alternative(question), &answer));
        if (full || hit) {
            slots[i] = (struct job_slot){true, answer.status, answer.body};
            reply_bytes += answer.body.size;
            cache->hits += hit && !follows;
        } else if (quarantine_forbids(entry, question)) {
            slots[i] = (struct job_slot){true, H5C_ERR_CRASHED, {SET_ASIDE, strlen(SET_ASIDE)}};
        } else {
            slots[i] = (struct job_slot){.bytes = question};
            cache->misses += metadata && !follows && ask->mode == ASK_WAIT;
            n_left++;
        }
    }
    return n_left;
}

static void reply_from_slots(struct session *session, uint64_t id, const struct ask *ask,
                             const struct job_slot *slots, struct version *version)
{
    struct answer answers[ASK_MAX_QUESTIONS];
    for (size_t i = 0; i < ask->n_questions; i++)
        answers[i] = slot_answer(&slots[i]);
    session_deliver(&session->requester, id,
                    &(struct job_outcome){.flags = REPLY_KNOWN,
                                          .answers = answers,
                                          .n_answers = ask->n_questions,
                                          .wanted = ask->catalog,
                                          .version = version});
}

/* `job` is NULL if there was no memory for it. */
static void submit(struct session *session, uint64_t id, struct job *job, int *fds)
{
    if (!job) {
        session_refuse(session, id, H5C_ERR_NO_MEMORY, "the daemon is out of memory");
    } else if (!scheduler_submit(session->user, job, &session->requester, fds)) {
        /* While other users keep all workers busy, this user is granted none and should retry. */
        session_refuse(session, id, session->user->wanted_workers ? H5C_ERR_LIMIT : STATUS_AGAIN,
                       "the daemon cannot start a worker process");
        free(job);
    }
}

static void start(struct session *session, uint64_t id, const struct ask *ask, struct frame *frame)
{
    struct user *user = session->user;
    struct job model = {.kind = JOB_ASK,
                        .request_id = id,
                        .multi_file = ask->multi_file,
                        .catalog = ask->catalog,
                        .n_fds = frame->n_fds,
                        .expected = ask->expected};
    const char *cause;
    int status = check_descriptors(user->pool->budget, frame, &model, &cause);
    if (status) {
        session_refuse(session, id, status, cause);
        return;
    }
    dispatch_read_journals(user->pool);
    user->cache.prefetch_hits += ask->catalog.n_used;
    struct version *version = classify_stamp(user, &model, frame->fds[0]);
    if (version)
        version->used_at = monotonic_ns();
    if (version && version->handles)
        handle_touch(version->handles);

    struct job_slot slots[ASK_MAX_QUESTIONS];
    const struct quarantine_entry *entry = quarantine_find(&user->quarantine, &model.whole);
    model.exclusive = entry && entry->needs_all_memory;
    if (consult_cache(user, &model, version, entry, ask, slots) == 0 && ask->n_questions > 0)
        reply_from_slots(session, id, ask, slots, version);
    else if (entry && entry->forbids_all)
        session_refuse(session, id, H5C_ERR_CRASHED, SET_ASIDE);
    else if (ask->mode == ASK_CACHED_ONLY)
        session_refuse(session, id, STATUS_UNKNOWN, "the daemon does not know that yet");
    else
        submit(session, id, job_new(&model, slots, ask->n_questions), frame->fds);
    /* Look the version up again, since the scheduler may have only just made it. */
    if (model.cacheable && (version = version_find(&user->cache, &model.seen)))
        version_store(version, user->uid, &model.expected);
}

void asks_start(struct session *session, uint64_t id, const struct ask *ask, struct frame *frame)
{
    session_note_stamp(session, &ask->expected);
    /* Claim the file before reading the journals, so that no line opens it unseen meanwhile. */
    const struct known_files *known = &session->user->cache.known;
    known_files_add(known, &ask->expected.stamp);
    start(session, id, ask, frame);
    known_files_remove(known, &ask->expected.stamp);
}

void asks_open_line(struct session *session, uint64_t id)
{
    worker_line_end(session->line);
    struct worker *worker = scheduler_pick_for_line(session->user, &session->requester);
    struct line_ends ends;
    if (!worker || !allowance_for_own_jobs(worker) || !session_may_give_fd(session) ||
        !store_is_all_loaded(session_store(session), session->user->uid) ||
        !worker_line_open(worker, &session->line, &ends)) {
        session_refuse(session, id, H5C_ERR_LIMIT, "the daemon has no line to spare");
        return;
    }
    if (!dispatch_line(worker, (size_t)(session->line - worker->lines), ends.worker_socket,
                       ends.worker_page))
        worker_line_end(session->line);
    reply_begin(&session->link.channel, id, 0);
    session_give_segment(session, &ends.reader_socket, 0);
    session_give_segment(session, &ends.reader_page, 0);
    session_end_reply(session);
}

void asks_defer(struct session *session, const struct ask *ask, struct frame *frame)
{
    struct user *user = session->user;
    struct job model = {.kind = JOB_ASK, .n_fds = 1, .expected = ask->expected};
    const char *cause;
    if (check_descriptors(user->pool->budget, frame, &model, &cause))
        return;
    struct version *version = classify_stamp(user, &model, frame->fds[0]);
    if (!model.cacheable || model.expected.traits & FS_CLOSE_FIRST ||
        quarantine_find(&user->quarantine, &model.whole))
        return;
    struct job_slot slots[ASK_MAX_QUESTIONS];
    size_t n_slots = 0;
    for (size_t i = 0; i < ask->n_questions; i++)
        if (!find_cached(user, &model, version, ask->questions[i], &(struct answer){0}))
            slots[n_slots++] = (struct job_slot){.bytes = ask->questions[i]};
    struct job *job = n_slots > 0 ? job_new(&model, slots, n_slots) : NULL;
    if (job && !background_add(user, job, frame->fds, ask->mode == ASK_IN_BURST)) {
        session->counters->counts[COUNT_DROPPED_ASKS]++;
        free(job);
    }
}
