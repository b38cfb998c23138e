#include "server/worker/files/likely_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/util/table.h"
#include "proto/util/text.h"
#include "server/worker/runtime/memory_limit.h"

#define LONGEST_NAME 1024
#define MOST_LINKS 256 /* the most in a group or a file that counts as small */
#define MOST_DIGITS 18
#define LARGEST_STEP 16
#define FIRST_WINDOW 4
#define LARGEST_WINDOW 32
#define KEPT_SERIES 16
#define MOST_MEMBER_BYTES 256

/* Names that differ only in their last number. */
struct series {
    uint64_t pattern; /* a hash of the file and the rest of the name */
    uint64_t last, step, frontier, window;
};

static struct series kept_series[KEPT_SERIES];

/* Queues the names that follow `name`, if it continues a series. */
static bool follow_series(struct walk_queue *queue, const char *name)
{
    const char *end = name + strlen(name);
    while (end > name && !isdigit((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > name && end - start < MOST_DIGITS && isdigit((unsigned char)start[-1]))
        start--;
    if (start == end)
        return false;
    uint64_t pattern = (uintptr_t)queue + hash_bytes(name, (size_t)(start - name)) * 3 +
                       hash_bytes(end, strlen(end));
    struct series *series = &kept_series[pattern % KEPT_SERIES];
    uint64_t number = strtoull(start, NULL, 10), step = number - series->last;
    bool is_known = series->pattern == pattern && number > series->last;
    bool is_ahead = is_known && series->window > 0 && number <= series->frontier + series->step;
    if (!is_ahead && !(is_known && step <= LARGEST_STEP && (step == 1 || step == series->step))) {
        *series = (struct series){pattern, number, is_known ? step : 0, number, 0};
        return false;
    }
    series->window = is_ahead ? MIN(2 * series->window, LARGEST_WINDOW) : FIRST_WINDOW;
    series->step = is_ahead ? series->step : step;
    /* A busy worker has not reached the names that are still queued, so it starts here again. */
    bool has_kept_up = is_ahead && !walk_queue_has_steps(queue);
    series->frontier = MAX(has_kept_up ? series->frontier : 0, number);
    series->last = number;

    walk_queue_deinit(queue);
    queue->room = MOST_LINKS;
    for (uint64_t i = 0; i < series->window; i++) {
        char next[LONGEST_NAME + MOST_DIGITS];
        series->frontier += series->step;
        snprintf(next, sizeof next, "%.*s%0*" PRIu64 "%s", (int)(start - name), name,
                 *start == '0' ? (int)(end - start) : 0, series->frontier, end);
        step_append(&queue->steps, "", (struct pending_step){STEP_OBJECT, .name = next});
    }
    return true;
}

static void start_at(struct likely_names *likely, const char *group)
{
    uint64_t hash = hash_bytes(group, strlen(group));
    if (hash == likely->last_group || hash == likely->large_group)
        return;
    likely->last_group = hash;
    walk_queue_deinit(&likely->queue);
    likely->queue = (struct walk_queue){.room = MOST_LINKS, .expects_group = true};
    step_append(&likely->queue.steps, "", (struct pending_step){STEP_OBJECT, .name = group});
}

bool likely_names_was_asked(const struct likely_names *likely, const char *name)
{
    uint64_t hash = hash_text(name);
    for (size_t i = 0; i < REMEMBERED_ASKS; i++)
        if (likely->asked[i] == hash)
            return true;
    return false;
}

void likely_names_note_members(struct likely_names *likely)
{
    struct pending_step step;
    buffer_reset(&likely->members);
    for (size_t at = likely->queue.next;
         step_take(buffer_bytes(&likely->queue.steps), &at, &step);) {
        const char *slash = strrchr(step.name, '/'), *member = slash ? slash + 1 : step.name;
        buffer_append(&likely->members, member, strlen(member) + 1);
    }
    if (likely->members.failed || likely->members.size > MOST_MEMBER_BYTES)
        buffer_deinit(&likely->members);
}

/* Queues the last group's members in `group`, if `member` is one. That spares listing it. */
static bool guess_members(struct likely_names *likely, const char *group, const char *member)
{
    const char *first = likely->members.data, *end = first ? first + likely->members.size : NULL;
    bool is_alike = false;
    for (const char *each = first; each != end; each = text_after(each))
        is_alike |= strcmp(each, member) == 0;
    if (!is_alike || hash_text(group) == likely->last_group)
        return is_alike;
    likely->last_group = hash_text(group);
    walk_queue_deinit(&likely->queue);
    likely->queue.room = MOST_LINKS;
    step_append(&likely->queue.steps, group, (struct pending_step){STEP_ALONE, .name = member});
    walk_queue_pop(&likely->queue, &(struct pending_step){0}); /* so no step counts as the first */
    for (const char *each = first; each != end; each = text_after(each))
        if (strcmp(each, member) != 0)
            step_append(&likely->queue.steps, group,
                        (struct pending_step){STEP_OBJECT, .name = each});
    return true;
}

void likely_names_note_ask(struct likely_names *likely, const char *name, bool is_group)
{
    if (!is_group)
        likely->asked[likely->n_asked++ % REMEMBERED_ASKS] = hash_text(name);
    if (strlen(name) >= LONGEST_NAME || (likely->group && !likely->is_large))
        return;
    likely->was_group = is_group;
    if (likely->is_large && follow_series(&likely->queue, name)) {
        likely->last_group = 0;
        return;
    }
    const char *slash = strrchr(name, '/');
    free(likely->group);
    likely->group = memory_require(strndup(name, is_group ? strlen(name)
                                                 : slash  ? (size_t)(slash - name)
                                                          : 0));
    if (is_group || !slash || !guess_members(likely, likely->group, slash + 1))
        start_at(likely, likely->is_large ? likely->group : "");
}

void likely_names_note_overflow(struct likely_names *likely, bool was_first_step)
{
    likely->is_large = true;
    if (was_first_step && likely->last_group) {
        likely->large_group = likely->last_group;
        start_at(likely, likely->group);
    }
}

void likely_names_deinit(struct likely_names *likely)
{
    walk_queue_deinit(&likely->queue);
    buffer_deinit(&likely->members);
    free(likely->group);
}
