#include "server/worker/files/likely_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/util/table.h"
#include "server/worker/runtime/memory_limit.h"

#define LONGEST_NAME 1024
#define MOST_LINKS 256 /* the most in a group or a file that counts as small */
#define MOST_DIGITS 18
#define LARGEST_STEP 16
#define FIRST_WINDOW 4
#define LARGEST_WINDOW 32
#define KEPT_SERIES 16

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
    series->frontier = MAX(is_ahead ? series->frontier : 0, number);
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

void likely_names_note_ask(struct likely_names *likely, const char *name, bool is_group)
{
    if (strlen(name) >= LONGEST_NAME || (likely->group && !likely->is_large))
        return;
    likely->asked = is_group ? 0 : hash_bytes(name, strlen(name));
    if (likely->is_large && follow_series(&likely->queue, name)) {
        likely->last_group = 0;
        return;
    }
    const char *slash = strrchr(name, '/');
    free(likely->group);
    likely->group = memory_require(strndup(name, is_group ? strlen(name)
                                                 : slash  ? (size_t)(slash - name)
                                                          : 0));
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
    free(likely->group);
}
