#include "server/worker/files/walk_queue.h"

void walk_queue_deinit(struct walk_queue *queue)
{
    buffer_deinit(&queue->steps);
    number_set_clear(&queue->entered);
    *queue = (struct walk_queue){0};
}

bool walk_queue_has_steps(const struct walk_queue *queue)
{
    return !queue->steps.failed && queue->next < queue->steps.size;
}

bool walk_queue_pop(struct walk_queue *queue, struct pending_step *step)
{
    return !queue->steps.failed && step_take(buffer_bytes(&queue->steps), &queue->next, step);
}

struct entered_group {
    struct walk_queue *queue;
    const char *name;
};

static herr_t push_link(hid_t id, const char *name, const H5L_info_t *link, void *context)
{
    (void)id;
    const struct entered_group *group = context;
    size_t length = strlen(group->name) + 1 + strlen(name), weight = 1 + length / KIB;
    if (weight > group->queue->room)
        return 1;
    group->queue->room -= weight;
    if (link->type <= H5L_TYPE_EXTERNAL)
        step_append(&group->queue->steps, group->name,
                    (struct pending_step){link->type == H5L_TYPE_HARD ? STEP_OBJECT : STEP_ALONE,
                                          .name = name});
    return 0;
}

herr_t walk_queue_enter(struct walk_queue *queue, hid_t group, uint64_t address, const char *name)
{
    int is_new = number_set_add(&queue->entered, address);
    queue->steps.failed |= is_new < 0;
    if (is_new <= 0)
        return is_new;
    return H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, push_link,
                      &(struct entered_group){queue, name});
}
