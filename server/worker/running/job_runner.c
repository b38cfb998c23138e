#include "server/worker/running/job_runner.h"

#include <errno.h>
#include <malloc.h>

#include "proto/util/spin.h"
#include "server/worker/files/dataset.h"
#include "server/worker/files/kept_files.h"
#include "server/worker/running/line_server.h"
#include "server/worker/running/looking_ahead.h"
#include "server/worker/runtime/cache_tables.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/journal.h"
#include "server/worker/runtime/memory_limit.h"
#include "server/worker/runtime/outbox.h"

#define LIVE_FILE_IDLE_TIME (10 * SECOND)
#define SPIN_TIME (200 * MICROSECOND)

static struct channel *channel;
static struct spinner spinner;

static bool daemon_has_sent_job(void)
{
    return heartbeat_page()->jobs_sent > heartbeat_page()->jobs_started;
}

static bool is_work_waiting(const struct stamp *unless_about)
{
    return daemon_has_sent_job() || lines_have_ask(unless_about);
}

/* Ends a job's work, and returns where its report goes. */
static struct buffer *begin_report(void)
{
    heartbeat_finish_job();
    outbox_end_work();
    return channel_begin(channel);
}

static int run_ask(struct cursor *in, const struct frame *frame)
{
    static struct ask_job job;
    job.handle = decode_uint(in, UINT64_MAX);
    job.allowance = decode_uint(in, UINT64_MAX);
    job.path = decode_bytes(in);
    job.is_suspect = decode_bool(in);
    ask_decode(in, &job.ask);
    if (!cursor_require(in, multi_file_fits(job.ask.multi_file, frame->n_fds)))
        return -EPROTO;
    struct ask_result *result = ask_run(&job, frame);
    ask_write_report(begin_report(), result);
    for (size_t i = 0; i < result->n_segments; i++)
        channel_give_fd(channel, &result->segments[i]);
    ask_result_reset(result);
    return channel_end(channel);
}

static void close_files(struct cursor *in)
{
    struct cursor handles = decode_array(in);
    while (handles.left > 0)
        kept_file_drop(kept_file_find(decode_uint(&handles, UINT64_MAX)));
    if (decode_bool(in)) {
        while (kept_files_close_dropped())
            continue;
        hdf5_files_close_idle(0);
        H5garbage_collect();
        malloc_trim(0);
    }
}

static int run_job(const struct frame *frame)
{
    static struct parser parser;
    lines_let_go(false);
    memory_touch_ahead();
    heartbeat_start_job();
    hdf5_files_close_idle(LIVE_FILE_IDLE_TIME);
    struct cursor in = parser_start(&parser, frame->body, JOB_MAX_BYTES);
    uint64_t kind = decode_uint(&in, JOB_LINE);
    if (kind == JOB_ASK)
        return run_ask(&in, frame);
    handle_vector changed = {0}, deleted = {0};
    if (kind == JOB_CLOSE)
        close_files(&in);
    else if (kind == JOB_LINE)
        lines_add(&in, frame);
    else
        kept_files_sweep(&changed, &deleted);
    if (!cursor_ok(&in))
        return -EPROTO;
    struct report report = {0};
    memory_end_allowance(&report, true);
    struct buffer *out = report_begin(begin_report(), &report, H5C_OK, 2);
    encode_uints(out, changed.items, changed.count);
    encode_uints(out, deleted.items, deleted.count);
    vector_deinit(&changed);
    vector_deinit(&deleted);
    return channel_end(channel);
}

/* Runs the jobs that have fully arrived. */
static int run_received(void)
{
    struct frame frame;
    int rc;
    while ((rc = channel_next(channel, &frame)) > 0)
        if ((rc = outbox_begin_work()) || (rc = run_job(&frame)))
            break;
    return rc;
}

/* Does one piece of the work that no reader waits for. False if none is left. */
static bool do_chore(void)
{
    kept_files_check_waiting();
    journal_nudge();
    if (!is_work_waiting(NULL))
        lines_let_go(true);
    return !is_work_waiting(NULL) &&
           (looking_ahead_step(is_work_waiting, lines_are_in_use()) || datasets_close_spare() ||
            cache_tables_prepare() || kept_files_close_dropped());
}

/* Returns whether the daemon's channel has input. */
static bool await_work(void)
{
    while (do_chore())
        continue;
    memory_touch_ahead();
    spinner_start(&spinner, SPIN_TIME);
    while (!is_work_waiting(NULL) && spinner_turn_beside(&spinner, lines_reader_cpu()))
        continue;
    if (is_work_waiting(NULL))
        return daemon_has_sent_job();
    lines_let_go(false);
    struct pollfd watched[MOST_LINES + 1] = {{channel->socket, POLLIN, 0}};
    poll(watched, 1 + lines_watch(watched + 1), -1);
    lines_note_input(watched + 1);
    return watched[0].revents != 0;
}

int run_jobs(struct channel *daemon)
{
    channel = daemon;
    spinner_init(&spinner);
    int rc = 0;
    while (!rc) {
        if (await_work() && !(rc = channel_receive(channel)))
            rc = run_received();
        if (!rc && !(rc = outbox_flush()))
            lines_serve();
    }
    /* Once descriptors are lost, later ones cannot be matched to their jobs. Run the jobs that have
     * theirs and exit between jobs, so that the daemon blames no file and has the rest retried. */
    if (rc == -EMFILE)
        run_received();
    outbox_end_work();
    outbox_flush();
    return rc;
}
