#include "client/src/base/parallel.h"

#include <fcntl.h>
#include <stdio.h>

#include "client/src/base/lock.h"

/* With more threads than this, memory bandwidth is the limit. */
#define MOST_THREADS 64
#define DEFAULT_MOST_THREADS 16
/* Starting and joining a thread takes about a fifth of this. */
#define LEAST_WORK_PER_THREAD (400 * MICROSECOND)

struct tasks {
    atomic_size_t next;
    size_t n_tasks;
    task_worker *worker;
    void *context;
    atomic_bool *interrupted;
    atomic_int status;
    struct cause *cause;
};

static _Thread_local bool in_parallel_run;

unsigned parallel_width(const h5c_client *client, uint64_t work)
{
    uint64_t worthwhile = work / LEAST_WORK_PER_THREAD;
    if (worthwhile < 2 || in_parallel_run)
        return 1;
    unsigned allowed = client->max_threads ? client->max_threads : DEFAULT_MOST_THREADS;
    allowed = MIN(MIN(allowed, MOST_THREADS), usable_processors());
    return (unsigned)MIN(worthwhile, allowed);
}

unsigned parallel_width_if_idle(const h5c_client *client, uint64_t work)
{
    unsigned width = parallel_width(client, work), n_running;
    char load[128] = "";
    int fd = width > 1 ? open("/proc/loadavg", O_RDONLY | O_CLOEXEC) : -1;
    /* As in "0.52 0.58 0.59 2/467 1234", where this thread is one of the two that are running. */
    bool is_known = fd >= 0 && read(fd, load, sizeof load - 1) > 0 &&
                    sscanf(load, "%*s %*s %*s %u", &n_running) == 1; /* NOLINT(cert-err34-c) */
    fd_close(&fd);
    static atomic_uint n_online;
    if (is_known && !n_online)
        n_online = (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    return is_known && n_running < n_online ? MIN(width, 1 + n_online - n_running) : 1;
}

unsigned parallel_width_to_wait(const h5c_client *client, size_t n_tasks)
{
    unsigned allowed = client->max_threads ? client->max_threads : DEFAULT_MOST_THREADS;
    return in_parallel_run ? 1 : (unsigned)MIN(divide_up(n_tasks, 2), MIN(allowed, MOST_THREADS));
}

bool tasks_take(struct tasks *tasks, size_t most, size_t *first, size_t *end)
{
    *first = atomic_fetch_add(&tasks->next, most);
    *end = MIN(*first + most, tasks->n_tasks);
    return *first < *end && tasks->status == H5C_OK;
}

static void take_part(struct tasks *tasks)
{
    in_parallel_run = true;
    int rc = tasks->worker(tasks, tasks->context), no_failure = H5C_OK;
    in_parallel_run = false;
    if (rc && atomic_compare_exchange_strong(&tasks->status, &no_failure, rc))
        *tasks->cause = *thread_cause();
}

static void *help(void *argument)
{
    struct tasks *tasks = argument;
    interruption_follow(tasks->interrupted);
    take_part(tasks);
    return NULL;
}

/* Keep polling while joining: only the calling thread may run the `interrupted` callback. */
static void await_helper(const h5c_client *client, pthread_t helper)
{
    do
        check_interruption(client);
    while (!thread_join_within(helper, INTERRUPTION_POLL_TIME));
}

int parallel_run(const h5c_client *client, unsigned n_threads, size_t n_tasks, task_worker *worker,
                 void *context)
{
    struct cause cause;
    struct tasks tasks = {.n_tasks = n_tasks,
                          .interrupted = interruption_flag(),
                          .worker = worker,
                          .context = context,
                          .cause = &cause};
    if (n_threads <= 1 || n_tasks <= 1)
        return worker(&tasks, context);

    pthread_t helpers[MOST_THREADS];
    size_t n_helpers = 0;
    while (n_helpers + 1 < MIN(n_threads, n_tasks) &&
           thread_start(&helpers[n_helpers], help, &tasks))
        n_helpers++;
    take_part(&tasks);
    while (n_helpers > 0)
        await_helper(client, helpers[--n_helpers]);
    if (tasks.status)
        *thread_cause() = cause;
    return tasks.status;
}
