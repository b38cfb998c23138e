#include "client/src/meta/virtual_sources.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/src/file/held_sources.h"
#include "client/src/file/open_files.h"

/* Expands %b and %% into `name`, and returns it as a C string. NULL if memory ran out. */
static const char *expand(struct buffer *name, const char *pattern, uint64_t block)
{
    char digits[24];
    for (; *pattern; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'b')
            buffer_append(name, digits, (size_t)snprintf(digits, sizeof digits, "%" PRIu64, block));
        else
            buffer_append(name, pattern, 1);
        pattern += pattern[0] == '%' && (pattern[1] == 'b' || pattern[1] == '%');
    }
    buffer_append(name, "", 1);
    return name->failed ? NULL : name->data;
}

int with_virtual_source(struct source *parent, const struct mapping *mapping, uint64_t block,
                        struct lookup lookup)
{
    struct buffer file = {0}, dataset = {0};
    lookup.name = expand(&dataset, mapping->dataset, block);
    lookup.needs_shape = true;
    int rc = expand(&file, mapping->file, block) && lookup.name
                 ? with_place_in(parent, SEARCH_VIRTUAL_SOURCE, file.data, &lookup)
                 : FAIL_NO_MEMORY();
    buffer_deinit(&file);
    buffer_deinit(&dataset);
    return rc;
}

struct holding {
    struct h5c_file *master;
    struct mapping_key key;
    const struct lookup *lookup;
};

static int hold_and_work(const struct place *place, void *context)
{
    const struct holding *holding = context;
    struct h5c_file *pin = place->source->pin;
    int rc = pin == holding->master
                 ? H5C_OK
                 : held_source_add(holding->master, holding->key, pin, place->source->name);
    return rc ? rc : holding->lookup->work(place, holding->lookup->context);
}

int with_held_source(struct source *parent, const struct layout *layout,
                     const struct mapping *mapping, struct lookup lookup)
{
    if (parent->depth > 0)
        return FAIL_IN_DOUBT("it is reached through a link or another virtual dataset");
    struct holding holding = {
        parent->pin, {layout->address, (uint64_t)(mapping - layout->mappings)}, &lookup};
    struct h5c_file *held = held_source_find(holding.master, holding.key);
    if (!held)
        return with_virtual_source(parent, mapping, 0,
                                   (struct lookup){.work = hold_and_work, .context = &holding});
    struct buffer dataset = {0};
    lookup.name = expand(&dataset, mapping->dataset, 0);
    int rc = lookup.name ? with_dependency(parent, held->name, look_up_place, &lookup)
                         : FAIL_NO_MEMORY();
    buffer_deinit(&dataset);
    open_files_release(held, false);
    return rc;
}

int check_source(const struct mapping *mapping, const struct place *place)
{
    if (place->layout->kind != H5C_DATASET)
        return FAIL(H5C_ERR_NO_DATASET, "it is not a dataset");
    if (mapping->source.kind != REGION_ALL && mapping->source.rank != place->layout->rank)
        return FAIL(H5C_ERR_RANGE, "it has rank %d, but is mapped as if it had rank %d",
                    place->layout->rank, mapping->source.rank);
    return H5C_OK;
}

struct pattern mapping_block(const struct mapping *mapping, uint64_t block)
{
    const struct region *target = &mapping->target;
    const uint64_t *numbers = target->numbers + 4 * (size_t)region_unlimited_axis(target);
    return (struct pattern){numbers[0] + block * numbers[1], 1, 1, numbers[3]};
}

struct measuring {
    const struct mapping *mapping;
    uint64_t length;
};

static int measure_source(const struct place *place, void *context)
{
    struct measuring *measuring = context;
    const struct mapping *mapping = measuring->mapping;
    int rc = check_source(mapping, place), axis = region_unlimited_axis(&mapping->source);
    if (rc == H5C_OK && axis < 0) {
        measuring->length += mapping_block(mapping, 0).length;
    } else if (rc == H5C_OK) {
        struct pattern pattern = region_pattern(&mapping->source, axis);
        measuring->length = pattern_length_below(&pattern, place->layout->shape[axis]);
    }
    return rc;
}

static bool names_a_block(const char *name)
{
    for (; *name; name += name[0] == '%' && name[1] ? 2 : 1)
        if (name[0] == '%' && name[1] == 'b')
            return true;
    return false;
}

static int measure_mapping(struct source *parent, const struct mapping *mapping, unsigned flags,
                           uint64_t *length)
{
    bool patterned = mapping_is_patterned(mapping);
    if (patterned && (mapping_block(mapping, 0).length == UNLIMITED ||
                      !(names_a_block(mapping->file) || names_a_block(mapping->dataset))))
        return FAIL(H5C_ERR_CORRUPT, "it has an unlimited mapping from one limited source");
    struct measuring measuring = {.mapping = mapping};
    struct lookup lookup = {.flags = flags, .work = measure_source, .context = &measuring};
    int rc;
    uint64_t block = 0;
    do {
        rc = with_virtual_source(parent, mapping, block++, lookup);
    } while (rc == H5C_OK && patterned);
    *length = measuring.length;
    /* A missing source ends the data. An unreadable one is an error, as it could hide data. */
    return reads_as_fill(rc, flags | TOOLS_FILL_ABSENT) ? H5C_OK : rc;
}

int virtual_measure(const struct place *place, unsigned flags, uint64_t *shape, uint64_t **lengths)
{
    const struct layout *layout = place->layout;
    bool grows = false;
    for (int axis = 0; axis < layout->rank; axis++) {
        shape[axis] = layout->shape[axis];
        grows |= layout->max_shape[axis] == UNLIMITED;
    }
    for (size_t i = 0; !grows && i < layout->n_mappings; i++)
        grows = region_unlimited_axis(&layout->mappings[i].target) >= 0;
    if (!grows)
        return H5C_OK;
    if (source_is_held(place->source))
        return FAIL_IN_DOUBT("its shape depends on when the sources were opened");
    if (!(*lengths = calloc(layout->n_mappings + 1, sizeof **lengths)))
        return FAIL_NO_MEMORY();

    uint64_t reach[H5C_MAX_RANK] = {0};
    bool follows_sources[H5C_MAX_RANK] = {0};
    for (size_t i = 0; i < layout->n_mappings; i++) {
        const struct mapping *mapping = &layout->mappings[i];
        struct numbering target;
        numbering_init(&target, &mapping->target);
        int axis = region_unlimited_axis(&mapping->target);
        if (axis >= 0) {
            struct pattern pattern = target.axes[axis];
            int rc = measure_mapping(place->source, mapping, flags, &pattern.length);
            if (rc)
                return rc;
            if (pattern.length > pattern_length_below(&pattern, INT64_MAX))
                return FAIL(H5C_ERR_LIMIT, "its sources make it longer than 2^63");
            (*lengths)[i] = pattern.length;
            numbering_set_axis(&target, axis, pattern);
            target.bounds.high[axis] = pattern.length ? target.bounds.high[axis] : 0;
            follows_sources[axis] = true;
        }
        for (axis = 0; axis < layout->rank; axis++)
            reach[axis] = MAX(reach[axis], target.bounds.high[axis]);
    }
    for (int axis = 0; axis < layout->rank; axis++)
        shape[axis] = follows_sources[axis] ? reach[axis] : shape[axis];
    return H5C_OK;
}
