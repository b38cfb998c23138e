/*
 * What a walk has yet to do, in a worker's queue and in a summary. Each step is a byte for its
 * kind, a native 64-bit number, and a name with a NUL.
 */
#pragma once

#include "proto/util/buffer.h"

#define STEP_HEADER_BYTES (1 + sizeof(uint64_t))

struct pending_step {
    enum step_kind {
        STEP_ALONE,     /* visit the object but not its members, as behind a soft link */
        STEP_OBJECT,    /* visit the object, and what is below it */
        STEP_LINKS,     /* visit a group's links, unless that was done under another of its names */
        STEP_ATTRIBUTE, /* describe an attribute, named below its owner as a link would be */
    } kind;
    const char *name;
    uint64_t number; /* for links, the group's address; for an attribute, where its owner ends */
};

/* Appends the step, with `group` and a slash before its name unless `group` is empty. */
static inline void step_append(struct buffer *steps, const char *group, struct pending_step step)
{
    buffer_append(steps, &(char){(char)step.kind}, 1);
    buffer_append(steps, &step.number, sizeof step.number);
    buffer_append(steps, group, strlen(group));
    buffer_append(steps, "/", *group != '\0');
    buffer_append(steps, step.name, strlen(step.name) + 1);
}

/* Takes the step at the offset `*at`, and advances `*at`. False at the end. */
static inline bool step_take(struct bytes steps, size_t *at, struct pending_step *step)
{
    size_t name_at = *at + STEP_HEADER_BYTES;
    const char *end =
        name_at < steps.size ? memchr(steps.data + name_at, '\0', steps.size - name_at) : NULL;
    if (!end)
        return false;
    *step = (struct pending_step){.kind = (enum step_kind)steps.data[*at],
                                  .name = steps.data + name_at};
    memcpy(&step->number, steps.data + *at + 1, sizeof step->number);
    *at = (size_t)(end + 1 - steps.data);
    return true;
}
