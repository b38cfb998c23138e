/* QUESTION_BUNDLE. Whatever fails or does not fit is left out, for the reader to ask by itself. */
#include "proto/model/entry.h"
#include "proto/rpc/catalog.h"
#include "server/worker/answers/answering.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define BUNDLE_MAX_BYTES (1 * MIB)
#define BUNDLE_MAX_ANSWERS 8192
/* For a dataset of several axes. One of a single axis may be a coordinate, which is read at once.
 */
#define FEW_CHUNKS 32

struct bundled_answer {
    struct bytes question, body;
};

struct visit {
    const char *name;
    bool may_descend; /* not through a soft link, so that members come under their own names */
};

struct bundling {
    struct hdf5_file *file;
    msgpack_zone *zone;
    struct buffer question, body;
    VECTOR(struct bundled_answer) answers;
    VECTOR(struct visit) visits;
    VECTOR(uint64_t) groups; /* the addresses of those that have been listed */
    size_t n_bytes, n_tried, most_answers;
};

static bool has_room(const struct bundling *bundling)
{
    return bundling->n_bytes < BUNDLE_MAX_BYTES && bundling->n_tried < bundling->most_answers;
}

/* Takes the answer that is in `bundling->body`. Returns its copy, or nothing if it is left out. */
static struct bytes take_answer(struct bundling *bundling, const struct question *question,
                                int status)
{
    struct bundled_answer kept = {0};
    question_encode(&bundling->question, question);
    size_t size = bundling->question.size + bundling->body.size;
    if (status == H5C_OK && !bundling->question.failed && !bundling->body.failed) {
        if (bundling->n_bytes + size <= BUNDLE_MAX_BYTES) {
            kept = (struct bundled_answer){
                zone_bytes(bundling->zone, buffer_bytes(&bundling->question)),
                zone_bytes(bundling->zone, buffer_bytes(&bundling->body))};
            vector_push(&bundling->answers, kept);
        }
        bundling->n_bytes += size;
    }
    bundling->n_tried++;
    buffer_reset(&bundling->question);
    buffer_reset(&bundling->body);
    failure_reset();
    return kept.body;
}

static void add_attribute(struct bundling *bundling, const struct named_object *owner,
                          const char *name, const char *attribute)
{
    struct question question = {QUESTION_DESCRIBE, .name = name, .attribute = attribute};
    take_answer(bundling, &question,
                answer_attribute(bundling->file, owner, attribute, &bundling->body));
}

static void plan_visit(struct bundling *bundling, const char *group, const h5c_entry *entry)
{
    size_t size = strlen(group) + strlen(entry->name) + sizeof "/";
    if (bundling->visits.count >= BUNDLE_MAX_ANSWERS || size > KIB)
        return;
    char *name = zone_allocate(bundling->zone, size, 1);
    stpcpy(stpcpy(stpcpy(name, group), *group ? "/" : ""), entry->name);
    vector_push(&bundling->visits, ((struct visit){name, entry->link == H5C_HARD_LINK}));
}

static void add_listing(struct bundling *bundling, const struct named_object *object,
                        const char *name, h5c_order order)
{
    if (!has_room(bundling))
        return;
    struct question question = {QUESTION_LIST, .name = name, .order = order};
    struct bytes page = take_answer(
        bundling, &question, answer_list(bundling->file, object, &question, &bundling->body));
    if (page.size == 0 || order == H5C_BY_NAME || order == ATTRIBUTES_AS_STORED)
        return;
    struct parser parser = {0};
    struct cursor in = parser_start(&parser, page, WIRE_MAX_VALUES);
    decode_uint(&in, UINT64_MAX);
    for (struct cursor entries = decode_array(&in); entries.left > 0 && has_room(bundling);) {
        h5c_entry entry;
        entry_decode(&entries, bundling->zone, &entry);
        if (!cursor_ok(&in))
            break;
        if (order == H5C_ATTRIBUTES)
            add_attribute(bundling, object, name, entry.name);
        else if (entry.link == H5C_HARD_LINK || entry.link == H5C_SOFT_LINK)
            plan_visit(bundling, name, &entry);
    }
    parser_deinit(&parser);
}

static void add_few_chunks(struct bundling *bundling, const char *name)
{
    const struct dataset *dataset = dataset_if_open(bundling->file, name);
    if (!dataset || dataset->storage != H5C_CHUNKED || bundling->file->live)
        return;
    uint64_t grid[H5C_MAX_RANK];
    uint64_t n_chunks = chunk_grid(dataset->rank, dataset->shape, dataset->chunk_shape, grid);
    if (n_chunks == 0 || n_chunks > (dataset->rank == 1 ? CHUNKS_PER_PAGE : FEW_CHUNKS))
        return;
    struct question question = {QUESTION_CHUNKS, .name = name, .shape = dataset->shape,
                                .rank = dataset->rank};
    take_answer(bundling, &question, answer_chunks(dataset, &question, &bundling->body));
}

static bool is_new_group(struct bundling *bundling, uint64_t address)
{
    for (size_t i = 0; i < bundling->groups.count; i++)
        if (bundling->groups.items[i] == address)
            return false;
    vector_push(&bundling->groups, address);
    return true;
}

static void add_object(struct bundling *bundling, struct visit visit)
{
    const char *name = visit.name;
    struct question question = {QUESTION_DESCRIBE, .name = name};
    int status = answer_question(bundling->file, &question, &bundling->body);
    if (take_answer(bundling, &question, status).size == 0)
        return;
    add_few_chunks(bundling, name);
    struct named_object object;
    if (named_object_open(bundling->file, name, bundling->zone, &object) == H5C_OK &&
        object.kind != KIND_ELSEWHERE) {
        add_listing(bundling, &object, name, H5C_ATTRIBUTES);
        add_listing(bundling, &object, name, ATTRIBUTES_AS_STORED);
        if (object.kind == H5C_GROUP && visit.may_descend &&
            is_new_group(bundling, object.address)) {
            add_listing(bundling, &object, name, H5C_BY_CREATION);
            add_listing(bundling, &object, name, H5C_BY_NAME);
        }
    }
    named_object_close(&object);
    failure_reset();
    metadata_cache_adapt(bundling->file);
}

static void write_catalog(const struct bundling *bundling, struct buffer *body)
{
    const struct bundled_answer *answers = bundling->answers.items;
    size_t n = bundling->answers.count, content = 0;
    for (size_t i = 0; i < n; i++)
        content += answers[i].question.size + answers[i].body.size;
    struct catalog_writer writer =
        catalog_start(memory_require(calloc(catalog_size(n, content), 1)), n);
    for (size_t i = 0; i < n; i++)
        catalog_add(&writer, answers[i].question, &(struct answer){.body = answers[i].body});
    buffer_append(body, writer.bytes, writer.used);
    free(writer.bytes);
}

int answer_bundle(struct hdf5_file *file, const struct question *question, msgpack_zone *zone,
                  struct buffer *body)
{
    uint64_t wanted = question->most_answers ? question->most_answers : BUNDLE_MAX_ANSWERS;
    struct bundling bundling = {
        .file = file, .zone = zone, .most_answers = MIN(wanted, BUNDLE_MAX_ANSWERS)};
    struct visit first = {question->name + strspn(question->name, "/"), true};
    vector_push(&bundling.visits, first);
    for (size_t i = 0; i < bundling.visits.count && has_room(&bundling); i++)
        add_object(&bundling, bundling.visits.items[i]);
    write_catalog(&bundling, body);
    buffer_deinit(&bundling.question);
    buffer_deinit(&bundling.body);
    vector_deinit(&bundling.answers);
    vector_deinit(&bundling.visits);
    vector_deinit(&bundling.groups);
    return H5C_OK;
}
