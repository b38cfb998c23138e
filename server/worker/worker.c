/* A worker process: it takes jobs from the daemon one at a time, and reports on each. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "server/worker/ask.h"
#include "server/worker/confinement.h"
#include "server/worker/failure.h"
#include "server/worker/file.h"
#include "server/worker/lzf_filter.h"
#include "server/worker/memory.h"
#include "server/worker/number.h"
#include "server/worker/object.h"
#include "server/worker/outbox.h"
#include "server/worker/plugins.h"
#include "server/worker/progress.h"

static struct channel channel;
static struct parser parser;

/* These would make libhdf5 open files in other ways or other places than the reader's. */
static void clean_environment(void)
{
    static const char *const names[] = {
        "HDF5_EXT_PREFIX",    "HDF5_VDS_PREFIX",    "HDF5_EXTFILE_PREFIX",   "HDF5_DRIVER",
        "HDF5_DRIVER_CONFIG", "HDF5_VOL_CONNECTOR", "HDF5_USE_FILE_LOCKING", "HDF5_DEBUG",
    };
    for (size_t i = 0; i < LENGTH(names); i++)
        unsetenv(names[i]);
}

static bool set_up_process(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_IGN); /* Ctrl-C reaches the whole group, and the daemon stops its workers */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    if (!progress_init())
        return false;
    channel_init(&channel, WORKER_SOCKET_FD, JOB_MAX_BYTES, NULL);
    return fcntl(WORKER_SOCKET_FD, F_SETFL, 0) == 0 && outbox_init(&channel);
}

static bool set_up_library(void)
{
    clean_environment();
    H5dont_atexit(); /* closing thousands of read-only files would only delay the exit */
    return H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0 && numbers_init() && objects_init() &&
           lzf_filter_init() && files_init();
}

/* Ends a job's work, and starts its report. */
static struct buffer *begin_report(struct report report, int status, size_t n_values)
{
    memory_measure(&report);
    memory_end_allowance();
    progress_finish_job();
    outbox_end_work();
    struct buffer *out = channel_begin(&channel);
    encode_array(out, 2 + n_values);
    report_encode(out, &report);
    encode_int(out, status);
    return out;
}

static void write_handles(struct buffer *out, const struct buffer *handles)
{
    encode_uints(out, (const uint64_t *)handles->data, handles->size / sizeof(uint64_t));
}

static int report_closed(const struct buffer *changed, const struct buffer *deleted)
{
    struct buffer *out = begin_report((struct report){0}, H5C_OK, 2);
    write_handles(out, changed);
    write_handles(out, deleted);
    return channel_end(&channel);
}

static int run_ask(struct cursor *in, const struct frame *frame)
{
    static struct ask_result result;
    struct ask_job job;
    job.handle = decode_uint(in, UINT64_MAX);
    uint64_t allowance = decode_uint(in, UINT64_MAX);
    ask_decode(in, &job.ask);
    if (!cursor_require(in, spread_fits(job.ask.spread, frame->n_fds)))
        return -EPROTO;

    memory_allow(allowance);
    int status = ask_run(&job, frame->fds, frame->n_fds, &result);
    struct report report = {.opens = result.n_opens,
                            .starved = result.starved || (status && failure_is_for_memory()),
                            .metadata = result.metadata};
    struct buffer *out = begin_report(report, status, status ? 1 : 2);
    if (status) {
        encode_text(out, failure_cause());
    } else {
        encode_uint(out, result.flags);
        encode_array(out, job.ask.n_questions);
        buffer_append(out, result.answers.data, result.answers.size);
        for (size_t i = 0; i < result.n_segments; i++)
            channel_give_fd(&channel, &result.segments[i]);
    }
    ask_result_reset(&result);
    return channel_end(&channel);
}

static int run_close(struct cursor *in)
{
    struct cursor handles = decode_array(in);
    while (handles.left > 0)
        file_close(file_find(decode_uint(&handles, UINT64_MAX)));
    if (decode_bool(in))
        memory_trim();
    return cursor_ok(in) ? report_closed(&(struct buffer){0}, &(struct buffer){0}) : -EPROTO;
}

static int run_sweep(void)
{
    struct buffer changed = {0}, deleted = {0};
    files_sweep(&changed, &deleted);
    int rc = report_closed(&changed, &deleted);
    buffer_deinit(&changed);
    buffer_deinit(&deleted);
    return rc;
}

static int run_job(const struct frame *frame)
{
    int rc = outbox_begin_work();
    if (rc)
        return rc;
    progress_start_job();
    struct cursor in = parser_start(&parser, frame->body, JOB_MAX_BYTES);
    switch (decode_uint(&in, JOB_SWEEP)) {
    case JOB_CLOSE:
        return run_close(&in);
    case JOB_SWEEP:
        return run_sweep();
    default:
        return run_ask(&in, frame);
    }
}

static int await_jobs(void)
{
    int rc = outbox_flush();
    return rc ? rc : channel_receive(&channel);
}

/* Runs the jobs that have arrived whole. */
static int run_jobs(void)
{
    struct frame frame;
    int rc;
    while ((rc = channel_next(&channel, &frame)) > 0) {
        rc = run_job(&frame);
        if (rc)
            break;
    }
    return rc;
}

static int serve(void)
{
    int rc;
    do {
        rc = await_jobs();
        if (!rc)
            rc = run_jobs();
    } while (!rc);
    /*
     * Once descriptors are lost, later ones cannot be matched to their jobs. Do those that have
     * theirs and leave between jobs, so that the daemon blames no file and hands the rest on.
     */
    if (rc == -EMFILE)
        run_jobs();
    outbox_end_work();
    outbox_flush();
    return rc;
}

int worker_main(bool confined)
{
    if (!set_up_process() || !memory_init() || !set_up_library()) {
        fputs("h5cached: a worker cannot start: it needs the daemon, libhdf5 and /proc\n", stderr);
        return EXIT_FAILURE;
    }
    if (confined) {
        plugins_load_all();
        int error = -confine_self();
        if (error)
            fprintf(stderr, "h5cached: a worker cannot confine itself: %s\n", strerror(error));
        /* What runs at exit, such as a leak check, could do nothing now. */
        _exit(error || serve() != -ECONNRESET ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int rc = serve();
    /* A dying daemon's socket closes before its signal comes, which would cut a leak check short.
     */
    prctl(PR_SET_PDEATHSIG, 0);
    if (rc == -ECONNRESET || rc == -EPIPE)
        return EXIT_SUCCESS;
    fprintf(stderr, "h5cached: a worker stops: %s\n", strerror(-rc));
    return EXIT_FAILURE;
}
