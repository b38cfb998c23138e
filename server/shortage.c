#include "server/shortage.h"

#include "server/daemon.h"
#include "server/log.h"
#include "server/reclaim.h"

/* A reader that repeats a hopeless request must not keep the caches empty. */
#define MAKE_ROOM_INTERVAL (30 * SECOND)

static const struct {
    const char *event, *cause;
} texts[N_SHORTAGES] = {
    [SHORT_OF_ALLOWANCE] = {"needs more memory than it was allowed", ALLOWANCE_CAUSE},
    [SHORT_OF_CONTROL] = {"has a fragmented heap", ALLOWANCE_CAUSE},
    [SHORT_OF_DATA] = {"has reached ulimit -d",
                       "it needs more memory than the daemon's ulimit -d allows"},
    [SHORT_OF_ADDRESSES] = {"has reached ulimit -v",
                            "it needs more memory than the daemon's ulimit -v allows"},
    [SHORT_OF_STACK] = {"has reached ulimit -s",
                        "it needs more stack than the daemon's ulimit -s allows"},
    [SHORT_OF_CPU_TIME] = {"has reached ulimit -t",
                           "it needs more CPU time than the daemon's ulimit -t allows"},
};

static struct record *record_of(const struct job *job)
{
    return quarantine_obtain(&job->worker->user->quarantine, &job->whole, job->live);
}

/* Nothing but the sweep that every worker starts with came before it. */
static bool had_new_worker(const struct job *job)
{
    return job->number <= 2;
}

static bool make_room(const struct job *job, struct record *record)
{
    if (record->made_room_at && job->asked_at - record->made_room_at < MAKE_ROOM_INTERVAL)
        return false;
    bool was_replaced = job->worker->process.progress->shortage && !had_new_worker(job);
    if (!reclaim_idle(job->worker->user) && !was_replaced)
        return false;
    record->made_room_at = monotonic_ns();
    return true;
}

bool shortage_retry(struct job *job)
{
    struct record *record = record_of(job);
    if (job->has_all && !make_room(job, record))
        return false;
    record->hungry = true;
    ask_fail(job, STATUS_AGAIN, "it needs more memory");
    struct version *version = job->cacheable ? version_find(job->worker->user, &job->seen) : NULL;
    if (version && !job->hungry)
        handles_close_all_of(version); /* its copies may be holding what it needs */
    return true;
}

static bool is_forgiven(const struct job *job, uint64_t most_mishaps)
{
    struct record *record = record_of(job);
    record->mishaps = record->mishaps < most_mishaps ? record->mishaps + 1 : 0;
    return record->mishaps > 0;
}

static bool could_get_more(struct job *job, enum shortage shortage)
{
    const struct options *options = &job->worker->user->daemon->options;
    if (job->worker->process.progress->refused_bytes > options->memory)
        return false;
    if (shortage == SHORT_OF_ALLOWANCE)
        return shortage_retry(job);
    /* Earlier jobs may have used up the limit, in each of the other workers too. */
    return is_forgiven(job, had_new_worker(job) ? 0 : options->workers);
}

static void fail_question(struct job *job, int status, const char *cause)
{
    ask_fail_slot(job, ask_slot_of(job, job->worker->process.progress->question), status, cause);
}

void shortage_judge(struct worker *worker, enum shortage shortage)
{
    log_line("worker %d %s, and is replaced", worker->process.pid, texts[shortage].event);
    struct job *job = pool_running_job(worker);
    if (job && job->kind == JOB_ASK && !could_get_more(job, shortage))
        fail_question(job, H5C_ERR_LIMIT, texts[shortage].cause);
}

void shortage_judge_kill(struct worker *worker)
{
    struct job *job = pool_running_job(worker);
    if (job && job->kind == JOB_ASK && !is_forgiven(job, 1))
        fail_question(job, H5C_ERR_CRASHED,
                      "its worker was killed twice; the system may have less memory to spare than "
                      "the daemon's --memory");
}
