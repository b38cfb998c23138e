#include "server/worker/answers/answering.h"

#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

static int about_dataset(struct dataset *dataset, const struct question *question,
                         msgpack_zone *zone, struct buffer *body)
{
    if (question->type && !dataset->element->type.number)
        return failure(H5C_ERR_TYPE, "its elements are not numbers");
    if (question->kind == QUESTION_DESCRIBE) {
        dataset->is_done = dataset_count_chunks(dataset) <= CHUNKS_PER_PAGE;
        return answer_describe(dataset, zone, body);
    }
    if (question->kind == QUESTION_CHUNKS || question->kind == QUESTION_CHOSEN_CHUNKS)
        return answer_chunks(dataset, question, body);
    if (question->kind == QUESTION_CONVERT)
        return answer_convert(dataset, question, zone, body);
    /* Each box is an H5Dread of its own, so keep the last chunk decoded between boxes. */
    int rc = dataset_begin_read(dataset, !question->points && question->n_selections > 1);
    if (!rc)
        rc = answer_read(dataset, question, body);
    dataset_end_read(dataset);
    return rc;
}

static int answer_path(struct hdf5_file *file, const struct named_object *object,
                       struct buffer *body)
{
    const char *path;
    int rc = path_of_address(file, object->address, &path);
    buffer_append(body, path, strlen(path));
    return rc;
}

static int about_object(struct hdf5_file *file, const struct named_object *object,
                        const struct question *question, msgpack_zone *zone, struct buffer *body)
{
    if (object->kind == KIND_ELSEWHERE)
        return question->kind == QUESTION_DESCRIBE
                   ? answer_describe_object(object, question->skips_count, zone, body)
                   : failure(H5C_ERR_UNSUPPORTED, "it lies behind an external link, to %s in %s",
                             object->other_name, object->other_file);
    if (question->kind == QUESTION_LIST)
        return answer_list(file, object, question, body);
    if (question->link)
        return answer_link(object, question->link, zone, body);
    if (question->kind == QUESTION_PATH)
        return answer_path(file, object, body);
    if (question->attribute)
        return answer_attribute(file, object, question->attribute, UINT64_MAX, body);
    if (object->kind == H5C_DATASET)
        return failure(H5C_ERR_CORRUPT, "libhdf5 cannot open it as a dataset");
    if (question->kind == QUESTION_DESCRIBE)
        return answer_describe_object(object, question->skips_count, zone, body);
    return failure(H5C_ERR_NO_DATASET, "it is a %s, not a dataset",
                   object->kind == H5C_GROUP ? "group" : "named datatype");
}

static int route(struct hdf5_file *file, const struct question *question, msgpack_zone *zone,
                 struct buffer *body)
{
    if (question->kind == QUESTION_DETAILS)
        return answer_details(file, question, zone, body);
    if (question->from)
        return answer_convert(NULL, question, zone, body);
    /* Most names are those of datasets, and opening them as such is the quickest way to tell. */
    if (question->kind != QUESTION_LIST && question->kind != QUESTION_PATH &&
        !question->attribute && !question->link && *question->name) {
        struct dataset *dataset;
        int rc = dataset_get(file, question->name, &dataset);
        if (rc || dataset)
            return rc ? rc : about_dataset(dataset, question, zone, body);
    }
    struct named_object object;
    int rc = named_object_open(file, question->name, zone, &object);
    if (!rc)
        rc = about_object(file, &object, question, zone, body);
    named_object_close(&object);
    return rc;
}

int answer_question(struct hdf5_file *file, const struct question *question, struct buffer *body)
{
    msgpack_zone *zone = zone_new();
    int rc = route(file, question, zone, body);
    bool is_about_header = question->kind == QUESTION_DESCRIBE || question->kind == QUESTION_LIST;
    if (rc && is_about_header && failure_depends_on_header())
        rc = failure_given_header(rc, named_header_version(file, question->name));
    msgpack_zone_free(zone);
    return body->failed ? failure_for_memory() : rc;
}
