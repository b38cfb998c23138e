/* QUESTION_STUDY: the answers that the connector will want about an object and what is below it. */
#include "proto/rpc/message.h"
#include "server/worker/answers/answering.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define STUDY_MAX_BYTES (2 * MIB)
#define STUDY_MAX_OBJECTS 4096

struct planned_visit {
    const char *name;
    bool is_link_target; /* a soft link's, whose own links are studied under their first path */
};

struct study {
    struct hdf5_file *file;
    const struct question *asked;
    msgpack_zone *zone;
    struct buffer question, body, answers;
    size_t n_answers, most_objects;
    VECTOR(struct planned_visit) visits;
    VECTOR(uint64_t) groups; /* the addresses of those that have been entered */
    const char *group_name;
};

/* Takes the answer that is in `study->body`. */
static void take_finding(struct study *study, const struct question *question, int status)
{
    question_encode(&study->question, question);
    if (status == H5C_OK && !study->question.failed && !study->body.failed) {
        extra_encode(&study->answers,
                     &(struct extra){buffer_bytes(&study->question), buffer_bytes(&study->body)});
        study->n_answers++;
    }
    buffer_reset(&study->question);
    buffer_reset(&study->body);
    failure_reset();
}

static void add_details(struct study *study, const char *name, const struct named_object *object,
                        const struct dataset *dataset, enum aspect aspect)
{
    take_finding(study, &(struct question){QUESTION_DETAILS, .name = name, .aspect = aspect},
                 answer_details_of(study->file, object, dataset, aspect, &study->body));
}

/* Returns whether its sizes are quick to find. */
static bool add_layout(struct study *study, const struct dataset *dataset)
{
    struct question question = {QUESTION_DESCRIBE, .name = dataset->name};
    msgpack_zone *zone = zone_new();
    take_finding(study, &question, answer_describe(dataset, zone, &study->body));
    msgpack_zone_free(zone);
    if (dataset->storage != H5C_CHUNKED)
        return true;
    uint64_t grid[H5C_MAX_RANK];
    uint64_t n_chunks = chunk_grid(dataset->rank, dataset->shape, dataset->chunk_shape, grid);
    question = (struct question){QUESTION_CHUNKS, .name = dataset->name, .shape = dataset->shape,
                                 .rank = dataset->rank};
    if (n_chunks > 0)
        take_finding(study, &question, answer_chunks(dataset, &question, &study->body));
    return n_chunks <= CHUNKS_PER_PAGE;
}

static herr_t plan_link(hid_t group, const char *link, const H5L_info_t *info, void *context)
{
    (void)group;
    struct study *study = context;
    size_t size = strlen(study->group_name) + strlen(link) + sizeof "/";
    if (size <= DETAILS_NAME_BYTES) {
        char *name = zone_allocate(study->zone, size, 1);
        stpcpy(stpcpy(stpcpy(name, study->group_name), *study->group_name ? "/" : ""), link);
        vector_push(&study->visits, (struct planned_visit){name, info->type != H5L_TYPE_HARD});
    }
    return study->visits.count >= study->most_objects;
}

static void enter_group(struct study *study, const char *name, const struct named_object *group)
{
    for (size_t i = 0; i < study->groups.count; i++)
        if (study->groups.items[i] == group->address)
            return;
    vector_push(&study->groups, group->address);
    study->group_name = name;
    H5Literate(group->id, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, plan_link, study);
}

static void study_object(struct study *study, struct planned_visit visit, bool is_named)
{
    struct named_object object;
    struct dataset *dataset;
    if (open_to_details(study->file, visit.name, study->zone, &object, &dataset) == H5C_OK) {
        add_details(study, visit.name, &object, dataset, ASPECT_HEADER);
        bool has_quick_sizes =
            !dataset || dataset_is_elsewhere(dataset) || add_layout(study, dataset);
        for (enum aspect aspect = has_quick_sizes || is_named ? ASPECT_SIZES : ASPECT_LINKS;
             study->asked->browses && aspect <= ASPECT_ATTRIBUTES; aspect++)
            if (aspect != ASPECT_LINKS || object.kind == H5C_GROUP)
                add_details(study, visit.name, &object, dataset, aspect);
        if (object.kind == H5C_GROUP && !visit.is_link_target &&
            study->visits.count < study->most_objects)
            enter_group(study, visit.name, &object);
    }
    named_object_close(&object);
    failure_reset();
    metadata_cache_adapt(study->file);
}

static void study_way_to(struct study *study, const char *name)
{
    struct question question = {QUESTION_DETAILS, .name = "", .aspect = ASPECT_FILE};
    take_finding(study, &question,
                 answer_details(study->file, &question, study->zone, &study->body));
    question.aspect = ASPECT_HEADER;
    char *group = zone_text(study->zone, name);
    while (*group && strlen(name) < DETAILS_NAME_BYTES) {
        char *slash = strrchr(group, '/');
        *(slash ? slash : group) = '\0';
        question.name = group;
        take_finding(study, &question,
                     answer_details(study->file, &question, study->zone, &study->body));
    }
}

int answer_study(struct hdf5_file *file, const struct question *question, msgpack_zone *zone,
                 struct buffer *body)
{
    struct study study = {.file = file,
                          .asked = question,
                          .zone = zone,
                          .most_objects = MIN(question->most_answers, STUDY_MAX_OBJECTS)};
    study_way_to(&study, question->name);
    vector_push(&study.visits, (struct planned_visit){question->name, false});
    for (size_t i = 0; i < study.visits.count && study.answers.size < STUDY_MAX_BYTES; i++)
        study_object(&study, study.visits.items[i], i == 0);
    encode_array(body, study.n_answers);
    buffer_append(body, study.answers.data, study.answers.size);
    body->failed |= study.answers.failed;
    buffer_deinit(&study.question);
    buffer_deinit(&study.body);
    buffer_deinit(&study.answers);
    vector_deinit(&study.visits);
    vector_deinit(&study.groups);
    return H5C_OK;
}
