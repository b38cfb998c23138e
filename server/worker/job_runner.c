#include "server/worker/job_runner.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>

#include "proto/wire/segment.h"
#include "server/worker/answers/prefetching.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/memory_limit.h"
#include "server/worker/runtime/outbox.h"

/* Once this many questions in a row have run out of memory, the rest are not tried. */
#define MOST_DECLINED 3
#define LIVE_FILE_IDLE_TIME (10 * SECOND)
#define CATALOG_FULL_BYTES (256 * KIB) /* the rest of an ask is then sent again */
#define LOOK_AHEAD_EFFORT 64           /* the most work in one job, in layouts and disk blocks */

struct ask_result {
    struct report report;
    uint64_t flags, n_declined_in_a_row;
    struct buffer answers; /* encoded, one after another */
    bool is_single;        /* the ask has one question, and its reader takes a catalog */
    size_t n_segments;
    int segments[ASK_MAX_QUESTIONS];
};

static struct buffer body;
static struct catalog_builder catalog; /* for the report */

static int write_body(struct hdf5_file *file, struct bytes encoded, bool is_single)
{
    static struct parser parser;
    struct question question;
    int rc = question_parse(&parser, encoded, &question);
    if (rc)
        return rc == H5C_ERR_NO_MEMORY ? failure_for_memory()
                                       : failure(rc, "the question is malformed");
    if (question.kind == QUESTION_WALK)
        return answer_walk(file, &question, &catalog, &body);
    rc = answer_question(file, &question, &body);
    if (!rc && is_single)
        prefetch_after(file, &question, &catalog);
    return rc;
}

static int move_to_segment(struct answer *answer, struct ask_result *result)
{
    /* A segment does not count towards this process's memory limit, so its size is checked here. */
    if (body.size > MAX(memory_allowance() / 2, INLINE_METADATA_BYTES))
        return failure_for_memory();
    int segment = segment_from_bytes(answer->body);
    if (segment == -EFBIG)
        return body.size <= INLINE_METADATA_BYTES ? H5C_OK
                                                  : failure(H5C_ERR_LIMIT, FILE_SIZE_CAUSE);
    if (segment < 0)
        return failure(H5C_ERR_LIMIT, "the daemon cannot make shared memory for the result: %s",
                       strerror(-segment));
    result->segments[result->n_segments++] = segment;
    answer->in_segment = true;
    return H5C_OK;
}

/* Returns the size of the answer's body. */
static size_t answer_one(struct hdf5_file *file, struct bytes question, struct ask_result *result)
{
    failure_reset();
    int rc = result->n_declined_in_a_row < MOST_DECLINED
                 ? write_body(file, question, result->is_single)
                 : failure_for_memory();
    size_t max_inline = question_reads_data(question) ? INLINE_DATA_BYTES : INLINE_METADATA_BYTES;
    struct answer answer = {.body = buffer_bytes(&body)};
    if (!rc && body.size > max_inline)
        rc = move_to_segment(&answer, result);
    bool is_declined = rc && failure_is_for_memory();
    result->report.declined |= is_declined;
    result->n_declined_in_a_row = is_declined ? result->n_declined_in_a_row + 1 : 0;
    if (rc)
        answer = (struct answer){.status = rc, .body = {failure_cause(), strlen(failure_cause())}};
    answer_encode(&result->answers, &answer);
    buffer_reset(&body);
    metadata_cache_adapt(file);
    return answer.body.size;
}

static int answer_all(struct hdf5_file *file, const struct ask *ask, struct ask_result *result)
{
    uint64_t total = 0, fetched_before = file->disk.traffic.bytes;
    for (size_t i = 0; i < ask->n_questions; i++) {
        heartbeat_turn_to(i);
        if (total < REPLY_FULL_BYTES && catalog.bytes.size < CATALOG_FULL_BYTES)
            total += answer_one(file, ask->questions[i], result);
        else
            answer_encode(&result->answers, &(struct answer){.status = STATUS_AGAIN});
    }
    heartbeat_turn_to(NO_QUESTION);
    metadata_cache_measure(file, &result->report.metadata);
    /* libhdf5's hit rate is 0 for no lookups as for no hits, so use disk reads to tell which. */
    if (result->report.metadata.hit_ppm > 0 || file->disk.traffic.bytes != fetched_before)
        result->report.metadata.questions = ask->n_questions;
    return result->answers.failed ? failure_for_memory() : hdf5_file_verify(file);
}

/* Returns the status of the file as a whole. */
static int open_and_answer(uint64_t handle, struct bytes path, const struct ask *ask,
                           const struct frame *frame, struct ask_result *result)
{
    failure_reset();
    struct hdf5_file *file = hdf5_file_find(handle);
    int rc = H5C_OK;
    if (!file)
        rc = hdf5_file_open(frame->fds, frame->n_fds, ask, &result->report.opens, &file);
    else if (!stamp_equal(&file->stamp, &ask->expected.stamp))
        rc = failure(H5C_ERR_CHANGED, "it has changed since it was opened");
    else
        hdf5_file_begin_job(file, frame->fds);
    for (size_t i = 0; i < frame->n_fds; i++)
        fd_close(&frame->fds[i]);
    if (!rc)
        rc = answer_all(file, ask, result);
    if (!rc) {
        result->flags = (file->live ? REPLY_LIVE : 0) | (file->disk.swmr ? REPLY_SWMR : 0) |
                        (result->report.opens > 0 ? REPLY_OPENED : 0);
        if (!file->live && handle != file->handle && !hdf5_file_keep(file, handle, path))
            rc = failure_for_memory();
    }
    if (rc || (file->handle == NO_HANDLE && result->report.declined))
        hdf5_file_close(file);
    else
        hdf5_file_end_job(file);
    return rc;
}

/* Ends a job's work, and starts its report. */
static struct buffer *begin_report(struct channel *channel, struct report report, int status,
                                   size_t n_values)
{
    memory_measure(&report);
    memory_end_allowance();
    heartbeat_finish_job();
    outbox_end_work();
    struct buffer *out = channel_begin(channel);
    encode_array(out, 2 + n_values);
    report_encode(out, &report);
    encode_int(out, status);
    return out;
}

static void write_catalog(struct buffer *out, bool is_valid)
{
    struct bytes finished = catalog_finish(&catalog);
    encode_bytes(out, finished.data, is_valid ? finished.size : 0);
    catalog_reset(&catalog);
}

static int run_ask(struct channel *channel, struct cursor *in, const struct frame *frame)
{
    static struct ask_result result;
    uint64_t handle = decode_uint(in, UINT64_MAX), allowance = decode_uint(in, UINT64_MAX);
    struct bytes path = decode_bytes(in);
    struct ask ask;
    ask_decode(in, &ask);
    if (!cursor_require(in, multi_file_fits(ask.multi_file, frame->n_fds)))
        return -EPROTO;

    memory_allow(allowance);
    result.is_single = ask.n_questions == 1 && ask.catalog.scope;
    int status = open_and_answer(handle, path, &ask, frame, &result);
    result.report.declined |= status && failure_is_for_memory();
    struct buffer *out = begin_report(channel, result.report, status, status ? 2 : 3);
    if (status) {
        encode_text(out, failure_cause());
    } else {
        encode_uint(out, result.flags);
        encode_array(out, ask.n_questions);
        buffer_append(out, result.answers.data, result.answers.size);
        for (size_t i = 0; i < result.n_segments; i++)
            channel_give_fd(channel, &result.segments[i]);
    }
    write_catalog(out, !status);
    while (result.n_segments > 0)
        fd_close(&result.segments[--result.n_segments]);
    buffer_reset(&result.answers);
    result.report = (struct report){0};
    result.n_declined_in_a_row = 0;
    return channel_end(channel);
}

bool job_is_waiting(const struct channel *channel)
{
    return channel->in.size > channel->in_taken ||
           poll(&(struct pollfd){channel->socket, POLLIN, 0}, 1, 0) != 0;
}

/* How many blocks of 512 bytes the kernel has read from disks for this process. */
static uint64_t blocks_read(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? (uint64_t)usage.ru_inblock : 0;
}

struct look_ahead_cost {
    uint64_t effort, n_blocks;
};

/* Returns whether there may be more to do. Disk reads are costly, so a few of them end the job. */
static bool look_ahead(const struct channel *channel, struct hdf5_file *file,
                       struct look_ahead_cost *cost)
{
    uint64_t blocks_before = blocks_read();
    while (walk_queue_has_steps(&file->likely.queue)) {
        if (cost->effort + cost->n_blocks >= LOOK_AHEAD_EFFORT || job_is_waiting(channel))
            return true;
        heartbeat_turn_to(NO_QUESTION);
        cost->effort += prefetch_next(file, &catalog);
        cost->n_blocks = blocks_read() - blocks_before;
    }
    walk_queue_deinit(&file->likely.queue);
    return false;
}

static int run_look_ahead(struct channel *channel, struct cursor *in, const struct frame *frame)
{
    struct hdf5_file *file = hdf5_file_find(decode_uint(in, UINT64_MAX));
    uint64_t allowance = decode_uint(in, UINT64_MAX);
    outbox_end_work();
    int rc = cursor_require(in, frame->n_fds == 1) ? outbox_flush() : -EPROTO;
    if (rc)
        return rc;
    memory_allow(allowance);
    if (file)
        hdf5_file_begin_job(file, frame->fds);
    fd_close(frame->fds);
    struct look_ahead_cost cost = {0};
    bool has_more = file && look_ahead(channel, file, &cost);
    bool is_valid = catalog.n_answers == 0 || hdf5_file_verify(file) == H5C_OK;
    struct report report = {0};
    if (file) {
        metadata_cache_measure(file, &report.metadata);
        hdf5_file_end_job(file);
    }
    struct buffer *out = begin_report(channel, report, H5C_OK, 4);
    encode_uint(out, cost.effort);
    encode_uint(out, cost.n_blocks);
    encode_bool(out, has_more && is_valid);
    write_catalog(out, is_valid);
    return channel_end(channel);
}

static void close_files(struct cursor *in)
{
    struct cursor handles = decode_array(in);
    while (handles.left > 0)
        hdf5_file_close(hdf5_file_find(decode_uint(&handles, UINT64_MAX)));
    if (decode_bool(in)) {
        hdf5_files_close_idle(0);
        H5garbage_collect();
        malloc_trim(0);
    }
}

static int run_job(struct channel *channel, const struct frame *frame)
{
    static struct parser parser;
    memory_touch_ahead();
    heartbeat_start_job();
    hdf5_files_close_idle(LIVE_FILE_IDLE_TIME);
    struct cursor in = parser_start(&parser, frame->body, JOB_MAX_BYTES);
    uint64_t kind = decode_uint(&in, JOB_LOOK_AHEAD);
    if (kind == JOB_ASK)
        return run_ask(channel, &in, frame);
    if (kind == JOB_LOOK_AHEAD)
        return run_look_ahead(channel, &in, frame);
    handle_vector changed = {0}, deleted = {0};
    if (kind == JOB_CLOSE)
        close_files(&in);
    else
        hdf5_files_sweep(&changed, &deleted);
    if (!cursor_ok(&in))
        return -EPROTO;
    struct buffer *out = begin_report(channel, (struct report){0}, H5C_OK, 2);
    encode_uints(out, changed.items, changed.count);
    encode_uints(out, deleted.items, deleted.count);
    vector_deinit(&changed);
    vector_deinit(&deleted);
    return channel_end(channel);
}

int run_jobs(struct channel *channel)
{
    struct frame frame;
    int rc;
    while ((rc = channel_next(channel, &frame)) > 0)
        if ((rc = outbox_begin_work()) || (rc = run_job(channel, &frame)))
            break;
    return rc;
}
