#include "server/worker/answers/walker.h"

#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

/* With the answers beside it, a catalog must fit into one reply. */
#define MOST_CATALOG_BYTES (8 * MIB)
#define MOST_ATTRIBUTE_BYTES (64 * KIB)
#define FEW_CHUNKS 32
#define CHUNKS_PER_EFFORT 32

/* The answer that is being made. */
static struct buffer body;

/* Moves `body` into the catalog, or a failure that depends only on the file. */
static int keep(struct walker *walker, const struct question *question, int status)
{
    static struct buffer encoded;
    question_encode(&encoded, question);
    struct answer answer = {.status = status,
                            .body = status ? bytes_of_text(failure_cause()) : buffer_bytes(&body)};
    bool is_missing = status == H5C_ERR_NO_DATASET && !walker->is_guessing;
    if ((status == H5C_OK || status == H5C_ERR_UNSUPPORTED || is_missing) && !encoded.failed &&
        !body.failed &&
        encoded.size + answer.body.size <=
            (walker->is_guessing ? SMALL_ANSWER_BYTES : INLINE_METADATA_BYTES) &&
        walker->catalog->bytes.size + answer.body.size < MOST_CATALOG_BYTES)
        catalog_append(walker->catalog, buffer_bytes(&encoded), &answer);
    walker->n_tried++;
    walker->n_bytes += encoded.size + body.size;
    buffer_reset(&encoded);
    buffer_reset(&body);
    return status;
}

/* As keep, but ignores a failure. */
static void keep_if_possible(struct walker *walker, const struct question *question, int status)
{
    keep(walker, question, status);
    failure_reset();
}

void walker_add_chunks(struct walker *walker, const struct dataset *dataset)
{
    uint64_t n_chunks = dataset_count_chunks(dataset), n_pages = walker->scope.chunk_pages;
    if (dataset->element->is_odd || dataset->file->live || n_chunks == TOO_MANY_CHUNKS)
        return;
    /* A dataset of one axis may be a coordinate, which is read whole and at once. */
    if (n_pages == 0)
        n_pages = n_chunks <= (dataset->rank == 1 ? CHUNKS_PER_PAGE : FEW_CHUNKS);
    n_chunks = MIN(n_chunks, n_pages * CHUNKS_PER_PAGE);
    struct question question = {QUESTION_CHUNKS, .name = dataset->name, .shape = dataset->shape,
                                .rank = dataset->rank};
    for (; question.page * CHUNKS_PER_PAGE < n_chunks; question.page++)
        keep_if_possible(walker, &question, answer_chunks(dataset, &question, &body));
    walker->effort += n_chunks / CHUNKS_PER_EFFORT;
}

void walker_add_way_to(struct walker *walker, const char *name)
{
    struct question question = {QUESTION_DETAILS, .name = "", .aspect = ASPECT_FILE};
    keep_if_possible(walker, &question, answer_question(walker->file, &question, &body));
    char group[DETAILS_NAME_BYTES];
    question = (struct question){QUESTION_DETAILS, .name = group, .aspect = ASPECT_HEADER};
    for (bool fits = memccpy(group, name, '\0', sizeof group); fits && *group;) {
        char *slash = strrchr(group, '/');
        *(slash ? slash : group) = '\0';
        keep_if_possible(walker, &question, answer_question(walker->file, &question, &body));
    }
}

/* The object that a step visits. */
struct visited {
    const char *name;
    struct named_object object;
    struct dataset *dataset; /* NULL unless the object is a dataset */
    msgpack_zone *zone;
};

static void add_details(struct walker *walker, const struct visited *at, enum aspect aspect)
{
    keep_if_possible(walker, &(struct question){QUESTION_DETAILS, at->name, .aspect = aspect},
                     answer_details_of(walker->file, &at->object, at->dataset, aspect, &body));
}

/* If `page` is not NULL, the answer is also parsed into it. It is empty after a failure. */
static void add_listing(struct walker *walker, const struct visited *at, h5c_order order,
                        uint64_t number, struct listing *page)
{
    static struct parser parser;
    struct question question = {QUESTION_LIST, at->name, .order = order, .page = number};
    int status = answer_list(walker->file, &at->object, &question, &body);
    if (page &&
        (status || listing_parse(&parser, order, number, buffer_bytes(&body), at->zone, page)))
        *page = (struct listing){0};
    keep_if_possible(walker, &question, status);
}

static void add_attribute(struct walker *walker, const struct visited *at, const char *name)
{
    struct question question = {QUESTION_DESCRIBE, at->name, .attribute = name};
    int status = walker_has_room(walker) ? answer_attribute(walker->file, &at->object, name,
                                                            MOST_ATTRIBUTE_BYTES, &body)
                                         : H5C_ERR_LIMIT;
    if (status == H5C_ERR_LIMIT && walker->rest)
        step_append(walker->rest, at->name,
                    (struct pending_step){STEP_ATTRIBUTE, name, strlen(at->name)});
    keep_if_possible(walker, &question, status);
}

static void add_attributes(struct walker *walker, const struct visited *at)
{
    struct listing page = {.n_in_all = 1};
    for (uint64_t number = 0;
         number * ENTRIES_PER_PAGE < page.n_in_all && (walker->rest || walker_has_room(walker));
         number++) {
        add_listing(walker, at, H5C_ATTRIBUTES, number, &page);
        add_listing(walker, at, ATTRIBUTES_AS_STORED, number, NULL);
        if (page.n_in_all > SCAN_MIN_STEPS)
            metadata_cache_widen(walker->file, SCAN_OF_LINKS);
        for (size_t i = 0; i < page.n_entries; i++)
            add_attribute(walker, at, page.entries[i].basic.name);
    }
}

static void add_all_but_layout(struct walker *walker, struct visited *at)
{
    unsigned flags = walker->scope.flags;
    if (flags & WALK_HEADERS)
        add_details(walker, at, ASPECT_HEADER);
    if (at->object.kind == KIND_ELSEWHERE)
        return;
    bool is_start = walker->effort == 0;
    if (flags & WALK_CHUNKS && at->dataset)
        walker_add_chunks(walker, at->dataset);
    if (flags & WALK_SIZES &&
        (is_start || !at->dataset || dataset_count_chunks(at->dataset) <= CHUNKS_PER_PAGE))
        add_details(walker, at, ASPECT_SIZES);
    if (flags & WALK_LISTINGS && at->object.kind == H5C_GROUP) {
        add_listing(walker, at, H5C_BY_CREATION, 0, NULL);
        add_listing(walker, at, H5C_BY_NAME, 0, NULL);
    }
    if (!(flags & (WALK_ATTRIBUTES | WALK_NATIVE_LISTINGS)) ||
        (at->dataset && !object_address(at->object.id, &at->object.address)))
        return;
    if (flags & WALK_NATIVE_LISTINGS && at->object.kind == H5C_GROUP)
        add_listing(walker, at, NATIVE_LINKS, 0, NULL);
    if (flags & WALK_NATIVE_LISTINGS)
        add_listing(walker, at, NATIVE_ATTRIBUTES, 0, NULL);
    if (flags & WALK_ATTRIBUTES)
        add_attributes(walker, at);
}

static int add_layout(struct walker *walker, const struct visited *at)
{
    struct question question = {QUESTION_DESCRIBE, .name = at->name};
    return keep(walker, &question,
                at->object.kind == H5C_GROUP
                    ? answer_describe_object(&at->object, false, at->zone, &body)
                    : answer_question(walker->file, &question, &body));
}

/* Tries the previous object's kind first, as a failed open costs as much as the answer does. */
static int open_visited(struct walker *walker, struct visited *at)
{
    if (walker->queue->expects_group) {
        if (named_object_open(walker->file, at->name, at->zone, &at->object) == H5C_OK &&
            at->object.kind == H5C_GROUP)
            return H5C_OK;
        named_object_close(&at->object);
        failure_reset();
    }
    int rc = open_any_object(walker->file, at->name, at->zone, &at->object, &at->dataset);
    walker->queue->expects_group = at->object.kind == H5C_GROUP;
    return rc;
}

/* Several walks may meet a group with several names, so the reader is left to enter it once. */
static bool has_several_names(hid_t group)
{
    H5O_info_t info;
    H5O_hdr_info_t header;
    return !object_inspect(group, &info, &header) || info.rc > 1;
}

static int enter_group(struct walker *walker, const struct visited *at)
{
    struct walk_queue *queue = walker->queue;
    size_t size_before = queue->steps.size, room_before = queue->room;
    herr_t rc = walker->rest && has_several_names(at->object.id)
                    ? 1
                    : walk_queue_enter(queue, at->object.id, at->object.address, at->name);
    /* A failure counts too: during a look-ahead, the driver refuses a large group's name heap. */
    walker->has_met_large_group = rc != 0;
    if (rc && (walker->is_guessing || walker->rest)) {
        queue->steps.size = size_before;
        queue->room = room_before;
    }
    if (rc > 0 && walker->rest)
        step_append(walker->rest, "",
                    (struct pending_step){STEP_LINKS, at->name, at->object.address});
    return queue->steps.failed ? failure_for_memory() : rc < 0 ? failure_in_hdf5() : H5C_OK;
}

static int visit_object(struct walker *walker, struct visited *at, bool may_descend)
{
    unsigned flags = walker->scope.flags;
    int rc = H5C_OK;
    if (may_descend && at->object.kind == H5C_GROUP) {
        rc = enter_group(walker, at);
        /* Describing a group counts its links, which in a large one takes long. */
        if (walker->has_met_large_group && walker->is_guessing)
            return rc;
    }
    if (!rc && flags & WALK_LAYOUTS)
        rc = add_layout(walker, at);
    walker->n_datasets += !rc && at->dataset && may_descend;
    /* Empty details tell the connector to leave a damaged object to the program's libhdf5. */
    if ((rc == H5C_ERR_CORRUPT || rc == H5C_ERR_UNSUPPORTED) && flags & WALK_HEADERS)
        keep(walker, &(struct question){QUESTION_DETAILS, at->name, .aspect = ASPECT_HEADER},
             H5C_OK);
    if (rc && rc != H5C_ERR_NO_DATASET)
        return rc;
    failure_reset();
    add_all_but_layout(walker, at);
    return H5C_OK;
}

int walker_visit(struct walker *walker, struct pending_step step)
{
    struct visited at = {.zone = zone_new()};
    at.name = zone_text(at.zone, step.name); /* the queue may move as it grows */
    failure_reset();
    walker->has_met_large_group = false;
    int rc = open_visited(walker, &at);
    if (!rc)
        rc =
            visit_object(walker, &at, step.kind == STEP_OBJECT && walker->scope.flags & WALK_BELOW);
    named_object_close(&at.object);
    msgpack_zone_free(at.zone);
    metadata_cache_adapt(walker->file);
    walker->effort++;
    return rc;
}
