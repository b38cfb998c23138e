/*
 * QUESTION_WALK. One question does a bounded amount of work. A walk with no limit hands what
 * remains back to the reader, so that nothing is lost if the file is closed or the worker replaced.
 */
#include "server/worker/answers/walker.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define MOST_BYTES (2 * MIB)
#define MOST_LINKS 1024 /* for a walk with no limit */

/* Damage goes into the summary. Other failures may be temporary, and fail an unlimited walk. */
static int take_steps(struct walker *walker, msgpack_zone *zone, struct walk_summary *summary)
{
    uint64_t most = walker->scope.most_answers, end = walker->catalog->bytes.size + MOST_BYTES;
    struct pending_step step;
    while (walker->catalog->bytes.size < end && (!most || walker->n_tried < most) &&
           walk_queue_pop(walker->queue, &step)) {
        step.name = zone_text(zone, step.name);
        int status = walker_visit(walker, step);
        bool is_damage = status == H5C_ERR_CORRUPT || status == H5C_ERR_UNSUPPORTED;
        if (status && !is_damage && !most)
            return status;
        if (is_damage && !summary->status)
            *summary = (struct walk_summary){
                .status = status, .name = step.name, .cause = zone_text(zone, failure_cause())};
    }
    return H5C_OK;
}

int answer_walk(struct hdf5_file *file, const struct question *question,
                struct catalog_builder *catalog, struct buffer *body)
{
    uint64_t most = question->walk.most_answers;
    struct walk_queue queue = {.room = most ? most : MOST_LINKS};
    struct buffer rest = {0};
    struct walker walker = {.file = file,
                            .queue = &queue,
                            .scope = question->walk,
                            .catalog = catalog,
                            .largest_answer = INLINE_METADATA_BYTES,
                            .rest = most ? NULL : &rest};
    if (question->walk.flags & WALK_ABOVE)
        walker_add_way_to(&walker, question->name);
    step_append(&queue.steps, "", (struct pending_step){STEP_OBJECT, .name = question->name});
    msgpack_zone *zone = zone_new();
    struct walk_summary summary = {0};
    int rc = take_steps(&walker, zone, &summary);
    if (!most && !queue.steps.failed)
        buffer_append(&rest, queue.steps.data + queue.next, queue.steps.size - queue.next);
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
