#include "server/worker/files/itinerary.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/util/table.h"

#define LONGEST_NAME 1024
#define MOST_NAMES 256 /* in a group or a file that counts as small */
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

static void push(struct itinerary *itinerary, const char *group, const char *name)
{
    struct buffer *names = &itinerary->names;
    buffer_append(names, group, strlen(group));
    buffer_append(names, "/", *group != '\0');
    buffer_append(names, name, strlen(name) + 1);
}

static void clear(struct itinerary *itinerary)
{
    buffer_deinit(&itinerary->names);
    itinerary->next = 0;
}

/* Adds the names that follow, if this one continues a series. */
static bool follow_series(struct itinerary *itinerary, const char *name)
{
    const char *end = name + strlen(name);
    while (end > name && !isdigit((unsigned char)end[-1]))
        end--;
    const char *start = end;
    while (start > name && end - start < MOST_DIGITS && isdigit((unsigned char)start[-1]))
        start--;
    if (start == end)
        return false;
    uint64_t pattern = (uintptr_t)itinerary + hash_bytes(name, (size_t)(start - name)) * 3 +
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

    clear(itinerary);
    for (uint64_t i = 0; i < series->window; i++) {
        char next[LONGEST_NAME + MOST_DIGITS];
        series->frontier += series->step;
        snprintf(next, sizeof next, "%.*s%0*" PRIu64 "%s", (int)(start - name), name,
                 *start == '0' ? (int)(end - start) : 0, series->frontier, end);
        push(itinerary, "", next);
    }
    return true;
}

void itinerary_deinit(struct itinerary *itinerary)
{
    clear(itinerary);
    free(itinerary->group);
}

void itinerary_note_ask(struct itinerary *itinerary, const char *name, bool is_group)
{
    if (strlen(name) >= LONGEST_NAME || itinerary->extent == EXTENT_SMALL)
        return;
    free(itinerary->group);
    bool is_series = itinerary->extent == EXTENT_LARGE && follow_series(itinerary, name);
    const char *slash = strrchr(name, '/');
    size_t length = is_group ? strlen(name) : slash ? (size_t)(slash - name) : 0;
    itinerary->group = is_series ? NULL : strndup(name, length);
    itinerary->asked = is_group ? 0 : hash_bytes(name, strlen(name));
}

struct link_walk {
    struct itinerary *itinerary;
    const char *group;
};

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)group;
    const struct link_walk *walk = context;
    if (link->type == H5L_TYPE_HARD && strlen(walk->group) + strlen(name) + 1 < LONGEST_NAME)
        push(walk->itinerary, walk->group, name);
    return ++walk->itinerary->n_links > MOST_NAMES;
}

bool itinerary_enter(struct itinerary *itinerary, hid_t from, const char *name, const char *group)
{
    uint64_t hash = hash_bytes(group, strlen(group));
    if (hash == itinerary->large_group)
        return false;
    size_t size = itinerary->names.size, n_links = itinerary->n_links;
    herr_t rc = H5Literate_by_name(from, name, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link,
                                   &(struct link_walk){itinerary, group}, H5P_DEFAULT);
    if (rc == 0 && !itinerary->names.failed)
        return true;
    itinerary->names.size = size;
    itinerary->n_links = n_links;
    itinerary->extent = EXTENT_LARGE;
    itinerary->large_group = n_links == 0 ? hash : itinerary->large_group;
    return false;
}

static void add_neighbours(struct itinerary *itinerary, hid_t file)
{
    char *group = itinerary->group;
    uint64_t hash = hash_bytes(group, strlen(group));
    if (itinerary->extent == EXTENT_UNKNOWN) {
        itinerary->extent = EXTENT_SMALL;
        itinerary->expects_group = *group;
        itinerary_enter(itinerary, file, "/", "");
    }
    if (itinerary->extent == EXTENT_LARGE && hash != itinerary->last_group) {
        clear(itinerary);
        itinerary->n_links = 0;
        itinerary->last_group = hash;
        itinerary->expects_group = false;
        itinerary_enter(itinerary, file, *group ? group : "/", group);
    }
    free(group);
    itinerary->group = NULL;
}

const char *itinerary_next(struct itinerary *itinerary, hid_t file)
{
    static char name[LONGEST_NAME + MOST_DIGITS];
    if (itinerary->group)
        add_neighbours(itinerary, file);
    while (itinerary->next < itinerary->names.size && !itinerary->names.failed) {
        size_t length = (size_t)(stpcpy(name, itinerary->names.data + itinerary->next) - name);
        itinerary->next += length + 1;
        if (hash_bytes(name, length) != itinerary->asked)
            return name;
    }
    clear(itinerary);
    return NULL;
}
