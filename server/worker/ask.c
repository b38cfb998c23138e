#include "server/worker/ask.h"

#include <string.h>

#include "proto/segment.h"
#include "server/worker/answers.h"
#include "server/worker/failure.h"
#include "server/worker/metadata_cache.h"

static struct parser parser;
static struct writer body;

static int write_body(struct file *file, struct bytes encoded, uint64_t max_bytes)
{
    struct question question;
    int rc = question_parse(&parser, encoded, &question);
    if (rc)
        return rc == H5C_ERR_NO_MEMORY ? fail_for_memory() : fail(rc, "the question is malformed");
    const struct dataset *dataset;
    rc = dataset_get(file, question.name, &dataset);
    if (rc)
        return rc;
    switch (question.kind) {
    case QUESTION_DESCRIBE:
        rc = answer_describe(dataset, &body);
        break;
    case QUESTION_CHUNKS:
        rc = answer_chunks(dataset, question.page, &body);
        break;
    case QUESTION_READ:
        question.type = question.type ? question.type : dataset->type;
        rc = answer_elements(dataset, &question, max_bytes, &body);
        break;
    default:
        rc = fail(H5C_ERR_UNSUPPORTED, "the daemon cannot answer this question");
    }
    return body.failed ? fail_for_memory() : rc;
}

static int add_segment(struct ask_result *result)
{
    int segment = segment_from_bytes(writer_bytes(&body));
    if (segment < 0)
        return fail(H5C_ERR_LIMIT, "the daemon cannot make shared memory for the result: %s",
                    strerror(-segment));
    result->segments[result->n_segments++] = segment;
    return H5C_OK;
}

/* Returns the size of the answer's body. */
static size_t answer_one(struct file *file, struct bytes question, uint64_t max_bytes,
                         struct ask_result *result)
{
    failure_reset();
    int rc = write_body(file, question, max_bytes);
    size_t max_inline = question_reads_data(question) ? INLINE_DATA_BYTES : INLINE_METADATA_BYTES;
    struct answer answer = {.in_segment = body.size > max_inline, .body = writer_bytes(&body)};
    if (!rc && answer.in_segment)
        rc = add_segment(result);
    if (rc)
        answer = (struct answer){.status = rc, .body = {failure_cause(), strlen(failure_cause())}};
    answer_write(&result->answers, &answer);
    writer_reset(&body);
    metadata_cache_adapt(file);
    return answer.body.size;
}

static int answer_all(struct file *file, const struct ask_job *job, struct ask_result *result)
{
    uint64_t total = 0;
    for (size_t i = 0; i < job->ask.n_questions; i++) {
        if (total < REPLY_FULL_BYTES)
            total += answer_one(file, job->ask.questions[i], job->allowance, result);
        else
            answer_write(&result->answers, &(struct answer){.status = STATUS_AGAIN});
    }
    return result->answers.failed ? fail_for_memory() : file_check_unchanged(file);
}

int ask_run(const struct ask_job *job, int *fd, struct ask_result *result)
{
    failure_reset();
    struct file *file = file_find(job->handle);
    int rc = H5C_OK;
    if (!file)
        rc = file_open(fd, &job->ask.stamp, &result->n_opens, &file);
    else if (!stamp_equal(&file->stamp, &job->ask.stamp))
        rc = fail(H5C_ERR_CHANGED, "it has changed since it was opened");
    fd_close(fd);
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
    writer_reset(&result->answers);
    result->flags = result->n_opens = 0;
}
