#include "client/src/meta/browsing.h"

#define BROWSING_FLAGS (WALK_LAYOUTS | WALK_CHUNKS | WALK_LISTINGS | WALK_ATTRIBUTES | WALK_BELOW)
/* A long walk costs what a thousand messages do, so a short one comes first. */
#define MISSES_FOR_SHORT_WALK 3
#define SHORT_WALK_ANSWERS 256
#define MISSES_FOR_LONG_WALK 24
#define LONG_WALK_ANSWERS 8192
#define MISSES_FOR_ALL_ATTRIBUTES 16 /* in a row, on one object */

/* Ignores a failure: a walk only saves messages, and the ordinary questions will report it. */
static int note_walk(struct query *query, int status, struct bytes body)
{
    bool was_skipped = status == H5C_OK && body.size == 0;
    if (!was_skipped && query->question.walk.most_answers == LONG_WALK_ANSWERS)
        query->source->file->was_walked = true;
    return H5C_OK;
}

struct query walk_query(struct source *source, const char *name, struct walk_scope scope)
{
    return (struct query){.source = source,
                          .question = {QUESTION_WALK, name, .walk = scope},
                          .handler = note_walk,
                          .status = UNANSWERED};
}

static bool continues_attribute_run(const struct query *query)
{
    struct file *file = query->source->file;
    if (atomic_exchange(&file->last_owner, (uintptr_t)query->parent) != (uintptr_t)query->parent)
        file->n_attribute_misses = 0;
    return ++file->n_attribute_misses == MISSES_FOR_ALL_ATTRIBUTES;
}

bool browsing_note_miss(const struct query *query, struct query *walk)
{
    struct source *source = query->source;
    const struct question *question = &query->question;
    bool is_settled = file_is_settled(source->file);
    if (question->attribute && is_settled && continues_attribute_run(query)) {
        *walk =
            walk_query(source, question->name,
                       (struct walk_scope){.flags = WALK_ATTRIBUTES, .most_answers = UINT16_MAX});
        return true;
    }
    /* A program that has pinned a file and lists its links or attributes will mostly go on. */
    bool is_browsing =
        source->pin && is_settled && (question->kind == QUESTION_LIST || question->attribute);
    unsigned n_misses = is_browsing ? ++source->file->n_browsing_misses : 0;
    bool is_long = source->wants_all || n_misses == MISSES_FOR_LONG_WALK;
    if (source->file->was_walked || !(is_long || n_misses == MISSES_FOR_SHORT_WALK))
        return false;
    *walk = walk_query(
        source, "",
        (struct walk_scope){.flags = BROWSING_FLAGS,
                            .most_answers = is_long ? LONG_WALK_ANSWERS : SHORT_WALK_ANSWERS});
    return true;
}
