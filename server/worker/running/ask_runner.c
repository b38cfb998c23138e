#include "server/worker/running/ask_runner.h"

#include <errno.h>

#include "proto/wire/segment.h"
#include "server/worker/answers/prefetching.h"
#include "server/worker/files/kept_files.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/running/looking_ahead.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/journal.h"
#include "server/worker/runtime/memory_limit.h"

/* Once this many questions in a row have run out of memory, the rest are not tried. */
#define MOST_DECLINED 3
#define CATALOG_FULL_BYTES (256 * KIB) /* the rest of an ask is then sent again */

static struct buffer body;
static struct catalog_builder catalog; /* for the report */
static unsigned n_declined_in_a_row;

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
static size_t answer_one(struct hdf5_file *file, const struct ask_job *job, struct bytes question,
                         struct ask_result *result)
{
    bool is_single = job->ask.n_questions == 1 && job->ask.catalog.scope;
    failure_reset();
    int rc = n_declined_in_a_row < MOST_DECLINED ? write_body(file, question, is_single)
                                                 : failure_for_memory();
    size_t max_inline = question_reads_data(question) ? INLINE_DATA_BYTES : INLINE_METADATA_BYTES;
    struct answer answer = {.body = buffer_bytes(&body)};
    if (!rc && job->is_own && body.size > OWN_ANSWER_BYTES)
        answer = (struct answer){.status = STATUS_AGAIN};
    else if (!rc && body.size > max_inline)
        rc = move_to_segment(&answer, result);
    bool is_declined = rc && failure_is_for_memory();
    result->report.declined |= is_declined;
    n_declined_in_a_row = is_declined ? n_declined_in_a_row + 1 : 0;
    if (rc)
        answer = (struct answer){.status = rc, .body = {failure_cause(), strlen(failure_cause())}};
    answer_encode(&result->answers, &answer);
    buffer_reset(&body);
    metadata_cache_adapt(file);
    return answer.body.size;
}

static int answer_all(struct hdf5_file *file, const struct ask_job *job, struct ask_result *result)
{
    const struct ask *ask = &job->ask;
    uint64_t total = 0, fetched_before = file->disk.traffic.bytes;
    for (size_t i = 0; i < ask->n_questions; i++) {
        heartbeat_turn_to(i);
        if (total < REPLY_FULL_BYTES && catalog.bytes.size < CATALOG_FULL_BYTES)
            total += answer_one(file, job, ask->questions[i], result);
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
static int open_and_answer(const struct ask_job *job, const struct frame *frame,
                           struct ask_result *result)
{
    const struct ask *ask = &job->ask;
    failure_reset();
    struct hdf5_file *file = kept_file_find(job->handle);
    int rc = H5C_OK;
    if (!file) /* only an ask whose descriptor has shown the expected stamp gets a handle */
        rc = hdf5_file_open(frame->fds, frame->n_fds, ask, job->handle != NO_HANDLE,
                            &result->report.opens, &file);
    else if (!stamp_equal(&file->stamp, &ask->expected.stamp))
        rc = failure(H5C_ERR_CHANGED, "it has changed since it was opened");
    else if (frame->n_fds > 0) /* a follow-up has none */
        hdf5_file_begin_job(file, frame->fds);
    for (size_t i = 0; i < frame->n_fds; i++)
        fd_close(&frame->fds[i]);
    if (!rc)
        rc = answer_all(file, job, result);
    if (!rc) {
        result->flags = (file->live ? REPLY_LIVE : 0) | (file->disk.swmr ? REPLY_SWMR : 0) |
                        (result->report.opens > 0 ? REPLY_OPENED : 0);
        file->is_suspect |= job->is_suspect;
        if (!file->live && job->handle != file->handle)
            kept_file_add(file, job->handle, job->path);
    }
    bool is_kept = file && file->handle != NO_HANDLE, is_sound = !rc && !result->report.declined;
    if (is_kept && rc)
        kept_file_drop(file);
    else if (is_kept)
        kept_file_end_job(file, is_sound && looking_ahead_is_due(file, ask));
    else
        (is_sound ? hdf5_file_end_job : hdf5_file_close)(file);
    return rc;
}

struct ask_result *ask_run(const struct ask_job *job, const struct frame *frame)
{
    static struct ask_result result; /* too large to clear */
    result.report = (struct report){0};
    result.n_answers = job->ask.n_questions;
    n_declined_in_a_row = 0;

    memory_allow(job->allowance);
    result.status = open_and_answer(job, frame, &result);
    result.report.declined |= result.status && failure_is_for_memory();
    result.catalog = result.status ? (struct bytes){0} : catalog_finish(&catalog);
    while (result.status && result.n_segments > 0)
        fd_close(&result.segments[--result.n_segments]);
    memory_end_allowance(&result.report, false);
    return &result;
}

void ask_write_answers(struct buffer *out, const struct ask_result *result)
{
    encode_uint(out, result->flags);
    encode_array(out, result->n_answers);
    buffer_append(out, result->answers.data, result->answers.size);
}

void ask_write_report(struct buffer *out, const struct ask_result *result)
{
    report_begin(out, &result->report, result->status, result->status ? 1 : 3);
    if (result->status) {
        encode_text(out, failure_cause());
        return;
    }
    ask_write_answers(out, result);
    encode_bytes(out, result->catalog.data, result->catalog.size);
}

void ask_result_reset(struct ask_result *result)
{
    buffer_reset(&result->answers);
    catalog_reset(&catalog);
    result->n_segments = 0;
}
