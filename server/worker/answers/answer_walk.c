/*
 * QUESTION_WALK. One question does a bounded amount of work. A walk with no limit hands what
 * remains back to the reader, so that nothing is lost if the file is closed or the worker replaced.
 */
#include "server/worker/answers/walker.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define MOST_BYTES (2 * MIB)
/* A walk with no limit goes in parts that the queue to the store can take at once. */
#define PART_BYTES (256 * KIB)
#define PART_LINKS 1024

/* Damage goes into the summary. Other failures may be temporary, and fail an unlimited walk. */
static int take_steps(struct walker *walker, msgpack_zone *zone, struct walk_summary *summary)
{
    struct pending_step step;
    while (walker_has_room(walker) && walk_queue_pop(walker->queue, &step)) {
        step.name = zone_text(zone, step.name);
        int status = walker_visit(walker, step);
        bool is_damage = status == H5C_ERR_CORRUPT || status == H5C_ERR_UNSUPPORTED;
        if (status && !is_damage && walker->rest)
            return status;
        if (is_damage && !summary->status)
            *summary = (struct walk_summary){
                .status = status, .name = step.name, .cause = zone_text(zone, failure_cause())};
    }
    return H5C_OK;
}

/* Groups among the steps that remain become STEP_LINKS, so that the reader can end any loop. */
static int leave_rest(struct walker *walker)
{
    walker->scope.flags = WALK_BELOW;
    walker->queue->room = 0;
    int rc = H5C_OK;
    for (struct pending_step step;
         (!rc || rc == H5C_ERR_CORRUPT) && walk_queue_pop(walker->queue, &step);) {
        step_append(walker->rest, "", (struct pending_step){STEP_ALONE, .name = step.name});
        rc = walker_visit(walker, step);
    }
    return rc == H5C_ERR_CORRUPT ? H5C_OK : rc;
}

int answer_walk(struct hdf5_file *file, const struct question *question,
                struct catalog_builder *catalog, struct buffer *body)
{
    uint64_t most = question->walk.most_answers;
    struct walk_queue queue = {.room = most ? most : PART_LINKS};
    struct buffer rest = {0};
    struct walker walker = {.file = file,
                            .queue = &queue,
                            .scope = question->walk,
                            .catalog = catalog,
                            .most_bytes = most ? MOST_BYTES : PART_BYTES,
                            .rest = most ? NULL : &rest};
    if (question->walk.flags & WALK_ABOVE)
        walker_add_way_to(&walker, question->name);
    step_append(&queue.steps, "", (struct pending_step){STEP_OBJECT, .name = question->name});
    msgpack_zone *zone = zone_new();
    struct walk_summary summary = {0};
    int rc = take_steps(&walker, zone, &summary);
    if (!rc && !most)
        rc = leave_rest(&walker);
    summary.n_datasets = walker.n_datasets;
    summary.rest = buffer_bytes(&rest);
    walk_summary_encode(body, &summary);
    if (!rc && (queue.steps.failed || rest.failed || body->failed || catalog->bytes.failed))
        rc = failure_for_memory();
    msgpack_zone_free(zone);
    buffer_deinit(&rest);
    walk_queue_deinit(&queue);
    return rc;
}
