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
static struct writer *begin_report(struct report report, int status, size_t n_values)
{
    memory_measure(&report);
    memory_end_allowance();
    progress_finish_job();
    outbox_end_work();
    struct writer *writer = channel_begin(&channel);
    write_array(writer, 2 + n_values);
    report_write(writer, &report);
    write_int(writer, status);
    return writer;
}

static void write_handles(struct writer *writer, const struct writer *handles)
{
    write_uints(writer, (const uint64_t *)handles->data, handles->size / sizeof(uint64_t));
}

static int report_closed(const struct writer *changed, const struct writer *deleted)
{
    struct writer *writer = begin_report((struct report){0}, H5C_OK, 2);
    write_handles(writer, changed);
    write_handles(writer, deleted);
    return channel_end(&channel);
}

static int run_ask(struct reader *reader, const struct frame *frame)
{
    static struct ask_result result;
    struct ask_job job;
    job.handle = read_uint(reader, UINT64_MAX);
    uint64_t allowance = read_uint(reader, UINT64_MAX);
    ask_read(reader, &job.ask);
    if (!reader_require(reader, spread_fits(job.ask.spread, frame->n_fds)))
        return -EPROTO;

    memory_allow(allowance);
    int status = ask_run(&job, frame->fds, frame->n_fds, &result);
    struct report report = {.opens = result.n_opens,
                            .starved = result.starved || (status && failure_is_for_memory()),
                            .metadata = result.metadata};
    struct writer *writer = begin_report(report, status, status ? 1 : 2);
    if (status) {
        write_text(writer, failure_cause());
    } else {
        write_uint(writer, result.flags);
        write_array(writer, job.ask.n_questions);
        writer_append(writer, result.answers.data, result.answers.size);
        for (size_t i = 0; i < result.n_segments; i++)
            channel_give_fd(&channel, &result.segments[i]);
    }
    ask_result_reset(&result);
    return channel_end(&channel);
}

static int run_close(struct reader *reader)
{
    struct reader handles = read_array(reader);
    while (handles.left > 0)
        file_close(file_find(read_uint(&handles, UINT64_MAX)));
    if (read_bool(reader))
        memory_trim();
    return reader_ok(reader) ? report_closed(&(struct writer){0}, &(struct writer){0}) : -EPROTO;
}

static int run_sweep(void)
{
    struct writer changed = {0}, deleted = {0};
    files_sweep(&changed, &deleted);
    int rc = report_closed(&changed, &deleted);
    writer_deinit(&changed);
    writer_deinit(&deleted);
    return rc;
}

static int run_job(const struct frame *frame)
{
    int rc = outbox_begin_work();
    if (rc)
        return rc;
    progress_start_job();
    struct reader reader = parser_start(&parser, frame->body, JOB_MAX_BYTES);
    switch (read_uint(&reader, JOB_SWEEP)) {
    case JOB_CLOSE:
        return run_close(&reader);
    case JOB_SWEEP:
        return run_sweep();
    default:
        return run_ask(&reader, frame);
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
