#include "server/worker/ask.h"

#include <errno.h>
#include <string.h>

#include "proto/wire/segment.h"
#include "server/worker/answers.h"
#include "server/worker/failure.h"
#include "server/worker/memory.h"
#include "server/worker/metadata_cache.h"
#include "server/worker/progress.h"

/* After so many in a row, it is the file that does not fit, and trying on only takes time. */
#define MOST_STARVATIONS 3

static struct parser parser;
static struct buffer body;

/* Each box is an H5Dread of its own, and they must not all decode the same chunk. */
static int answer_selections(const struct dataset *dataset, const struct question *question)
{
    int rc = !question->points && question->n_selections > 1 ? dataset_hold_chunk() : H5C_OK;
    if (!rc)
        rc = answer_elements(dataset, question, &body);
    dataset_release_chunk();
    return rc;
}

static int answer_about_dataset(const struct dataset *dataset, const struct question *question)
{
    if (question->type && !dataset->form->type.number)
        return fail(H5C_ERR_TYPE, "its elements are not numbers");
    switch (question->kind) {
    case QUESTION_CHUNKS:
        return answer_chunks(dataset, question, &body);
    case QUESTION_READ:
        return answer_selections(dataset, question);
    case QUESTION_CONVERT:
        return answer_stored(dataset, question, &body);
    default:
        return answer_describe(dataset, &body);
    }
}

static int answer_about_object(struct file *file, const struct object *object,
                               const struct question *question)
{
    if (object->kind == KIND_ELSEWHERE)
        return question->kind == QUESTION_DESCRIBE
                   ? answer_describe_object(object, &body)
                   : fail(H5C_ERR_UNSUPPORTED, "it lies behind an external link, to %s in %s",
                          object->other_name, object->other_file);
    if (question->kind == QUESTION_LIST)
        return answer_list(file, object, question, &body);
    if (question->attribute)
        return answer_attribute(file, object, question->attribute, &body);
    if (object->kind == H5C_DATASET)
        return fail(H5C_ERR_CORRUPT, "libhdf5 cannot open it as a dataset");
    if (question->kind == QUESTION_DESCRIBE)
        return answer_describe_object(object, &body);
    return fail(H5C_ERR_NO_DATASET, "it is a %s, not a dataset",
                object->kind == H5C_GROUP ? "group" : "named datatype");
}

static int answer_question(struct file *file, const struct question *question)
{
    if (question->from)
        return answer_numbers(question, &body);
    /* Most names are those of datasets, and opening them as such is the quickest way to tell. */
    if (question->kind != QUESTION_LIST && !question->attribute) {
        const struct dataset *dataset;
        int rc = dataset_get(file, question->name, &dataset);
        if (rc || dataset)
            return rc ? rc : answer_about_dataset(dataset, question);
    }
    struct object object;
    int rc = object_open(file, question->name, &object);
    if (!rc)
        rc = answer_about_object(file, &object, question);
    object_close(&object);
    return rc;
}

static int write_body(struct file *file, struct bytes encoded)
{
    struct question question;
    int rc = question_parse(&parser, encoded, &question);
    if (rc)
        return rc == H5C_ERR_NO_MEMORY ? fail_for_memory() : fail(rc, "the question is malformed");
    rc = answer_question(file, &question);
    return body.failed ? fail_for_memory() : rc;
}

static int move_to_segment(struct answer *answer, struct ask_result *result)
{
    /* The copy escapes the limit on this process. A usual one fits in the budget's reserve. */
    if (body.size > MAX(memory_allowance() / 2, INLINE_METADATA_BYTES))
        return fail_for_memory();
    int segment = segment_from_bytes(answer->body);
    if (segment == -EFBIG)
        return body.size <= INLINE_METADATA_BYTES ? H5C_OK : fail(H5C_ERR_LIMIT, FILE_SIZE_CAUSE);
    if (segment < 0)
        return fail(H5C_ERR_LIMIT, "the daemon cannot make shared memory for the result: %s",
                    strerror(-segment));
    result->segments[result->n_segments++] = segment;
    answer->in_segment = true;
    return H5C_OK;
}

/* Returns the size of the answer's body. */
static size_t answer_one(struct file *file, struct bytes question, struct ask_result *result)
{
    failure_reset();
    int rc = result->starved_in_a_row < MOST_STARVATIONS ? write_body(file, question)
                                                         : fail_for_memory();
    size_t max_inline = question_reads_data(question) ? INLINE_DATA_BYTES : INLINE_METADATA_BYTES;
    struct answer answer = {.body = buffer_bytes(&body)};
    if (!rc && body.size > max_inline)
        rc = move_to_segment(&answer, result);
    bool starved = rc && failure_is_for_memory();
    result->starved |= starved;
    result->starved_in_a_row = starved ? result->starved_in_a_row + 1 : 0;
    if (rc)
        answer = (struct answer){.status = rc, .body = {failure_cause(), strlen(failure_cause())}};
    answer_encode(&result->answers, &answer);
    buffer_reset(&body);
    metadata_cache_adapt(file);
    return answer.body.size;
}

static int answer_all(struct file *file, const struct ask_job *job, struct ask_result *result)
{
    uint64_t total = 0, fetched_before = file->source.traffic.bytes;
    for (size_t i = 0; i < job->ask.n_questions; i++) {
        progress_turn_to(i);
        if (total < REPLY_FULL_BYTES)
            total += answer_one(file, job->ask.questions[i], result);
        else
            answer_encode(&result->answers, &(struct answer){.status = STATUS_AGAIN});
    }
    progress_turn_to(NO_QUESTION);
    metadata_cache_measure(file, &result->metadata);
    /* libhdf5 gives the same rate for no hits as for no lookups. */
    if (result->metadata.hit_ppm > 0 || file->source.traffic.bytes != fetched_before)
        result->metadata.questions = job->ask.n_questions;
    return result->answers.failed ? fail_for_memory() : file_check_unchanged(file);
}

int ask_run(const struct ask_job *job, int *fds, size_t n_fds, struct ask_result *result)
{
    failure_reset();
    struct file *file = file_find(job->handle);
    int rc = H5C_OK;
    if (!file)
        rc = file_open(fds, n_fds, &job->ask, &result->n_opens, &file);
    else if (!stamp_equal(&file->stamp, &job->ask.claim.stamp))
        rc = fail(H5C_ERR_CHANGED, "it has changed since it was opened");
    fd_close(fds);
    if (!rc)
        rc = answer_all(file, job, result);
    if (rc) {
        file_close(file);
        return rc;
    }

    result->flags = (file->live ? REPLY_LIVE : 0) | (file->source.swmr ? REPLY_SWMR : 0) |
                    (result->n_opens > 0 ? REPLY_OPENED : 0);
    if (file->live || job->handle == NO_HANDLE) {
        file_close(file);
    } else if (file->handle == NO_HANDLE && !file_keep(file, job->handle)) {
        file_close(file);
        return fail_for_memory();
    }
    return H5C_OK;
}

void ask_result_reset(struct ask_result *result)
{
    while (result->n_segments > 0)
        fd_close(&result->segments[--result->n_segments]);
    buffer_reset(&result->answers);
    result->metadata = (struct metadata_use){0};
    result->flags = result->n_opens = result->starved_in_a_row = 0;
    result->starved = false;
}
