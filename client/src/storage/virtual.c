/* Reads a virtual dataset. Where mappings overlap, the later one wins. */
#include <stdlib.h>

#include "client/src/select/projection.h"
#include "client/src/storage/fetch.h"

/* What one source gives: all of a mapping, or one block of a patterned one. */
struct part {
    const struct reading *whole;
    const struct mapping *mapping;
    uint64_t block;
    struct numbering target;
    uint64_t n_selected;
    struct reading reading; /* of the source */
};

typedef int part_visitor(struct part *part, void *context);

static int visit_if_selected(struct part *part, part_visitor *visit, void *context)
{
    int rc = projection_count(part->whole->selection, &part->target, &part->n_selected);
    return rc == H5C_OK && part->n_selected > 0 ? visit(part, context) : rc;
}

static int visit_blocks(struct part *part, int axis, uint64_t length, part_visitor *visit,
                        void *context)
{
    uint64_t n_blocks = length / mapping_block(part->mapping, 0).length;
    int rc = H5C_OK;
    for (part->block = 0; rc == H5C_OK && part->block < n_blocks; part->block++) {
        numbering_set_axis(&part->target, axis, mapping_block(part->mapping, part->block));
        rc = visit_if_selected(part, visit, context);
    }
    return rc;
}

/* Visits the parts that hold selected elements. */
static int visit_parts(const struct reading *reading, part_visitor *visit, void *context)
{
    struct part part;
    part.whole = reading;
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < reading->layout->n_mappings; i++) {
        part.mapping = &reading->layout->mappings[i];
        part.block = 0;
        numbering_init(&part.target, &part.mapping->target);
        int axis = region_unlimited_axis(&part.mapping->target);
        if (axis >= 0 && mapping_is_patterned(part.mapping)) {
            rc = visit_blocks(&part, axis, reading->source_lengths[i], visit, context);
            continue;
        }
        if (axis >= 0) {
            struct pattern pattern = part.target.axes[axis];
            pattern.length = reading->source_lengths[i];
            numbering_set_axis(&part.target, axis, pattern);
        }
        rc = visit_if_selected(&part, visit, context);
    }
    return rc;
}

static int check_presence(const struct place *place, void *mapping)
{
    return check_source(mapping, place);
}

/* Other mappings can make the dataset reach past where an unlimited one lacks its source. */
static int refuse_absent_sources(const struct reading *reading)
{
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < reading->layout->n_mappings; i++) {
        const struct mapping *mapping = &reading->layout->mappings[i];
        int axis = region_unlimited_axis(&mapping->target);
        bool patterned = mapping_is_patterned(mapping);
        if (axis < 0 || (!patterned && reading->source_lengths[i] > 0))
            continue;
        uint64_t block =
            patterned ? reading->source_lengths[i] / mapping_block(mapping, 0).length : 0;
        struct numbering beyond;
        numbering_init(&beyond, &mapping->target);
        struct pattern rest = beyond.axes[axis];
        rest.start = pattern_index(&rest, reading->source_lengths[i]);
        rest.length = pattern_length_below(&rest, reading->layout->shape[axis]);
        numbering_set_axis(&beyond, axis, rest);
        uint64_t n_selected;
        rc = projection_count(reading->selection, &beyond, &n_selected);
        if (rc == H5C_OK && n_selected > 0)
            rc = with_virtual_source(
                reading->source, mapping, block,
                (struct lookup){.work = check_presence, .context = (void *)mapping});
    }
    return rc;
}

/* libhdf5 checks a source against the whole mapping, not only against the part that is read. */
static bool has_mapped_size(const struct part *part, const struct layout *layout)
{
    struct numbering source;
    if (part->mapping->source.kind == REGION_ALL) {
        numbering_init_all(&source, layout->rank, layout->shape);
        return numbering_count(&source) == numbering_count(&part->target);
    }
    numbering_init(&source, &part->mapping->source);
    bool fits = true;
    for (int axis = 0; axis < layout->rank; axis++)
        fits &= source.bounds.high[axis] <= layout->shape[axis];
    return fits;
}

static int read_source(const struct place *place, void *context)
{
    struct part *part = context;
    const struct mapping *mapping = part->mapping;
    int rc = check_source(mapping, place);
    if (rc)
        return rc;
    if (source_is_held(place->source) && !has_mapped_size(part, place->layout))
        return FAIL_IN_DOUBT("the source has another size than the one that was mapped");
    struct numbering source;
    if (mapping->source.kind == REGION_ALL)
        number_intended_shape(&source, place->layout, &part->target);
    else
        numbering_init(&source, &mapping->source);
    int axis = region_unlimited_axis(&mapping->source);
    int target_axis = region_unlimited_axis(&mapping->target);
    if (axis >= 0) {
        if (target_axis < 0)
            return FAIL(H5C_ERR_CORRUPT, "it is unlimited, and mapped to something that is not");
        struct pattern pattern = source.axes[axis];
        pattern.length = part->target.axes[target_axis].length;
        numbering_set_axis(&source, axis, pattern);
    }
    part->reading = *part->whole;
    reading_aim(&part->reading, place);
    return projection_read(part->whole->selection, &part->target, &source, read_from_source,
                           &part->reading);
}

static int read_part(struct part *part, void *unused)
{
    (void)unused;
    const struct reading *whole = part->whole;
    unsigned flags = whole->flags;
    struct lookup lookup = {.flags = flags, .work = read_source, .context = part};
    int rc = source_is_held(whole->source)
                 ? with_held_source(whole->source, whole->layout, part->mapping, lookup)
                 : with_virtual_source(whole->source, part->mapping, part->block, lookup);
    return reads_as_fill(rc, flags) ? H5C_OK : rc;
}

/* Parts cover a selection if each lies outside the earlier ones' hull, and their counts add up. */
struct coverage {
    uint64_t n_covered;
    bool may_overlap;
    struct box hull;
};

static int add_to_coverage(struct part *part, void *context)
{
    struct coverage *coverage = context;
    const struct box *bounds = &part->target.bounds;
    struct box *hull = &coverage->hull;
    bool first = coverage->n_covered == 0, clear = first;
    for (int axis = 0; axis < part->target.rank; axis++) {
        clear |= bounds->low[axis] >= hull->high[axis] || bounds->high[axis] <= hull->low[axis];
        hull->low[axis] = first ? bounds->low[axis] : MIN(hull->low[axis], bounds->low[axis]);
        hull->high[axis] = MAX(hull->high[axis], bounds->high[axis]);
    }
    coverage->may_overlap |= !clear;
    coverage->n_covered += part->n_selected;
    return H5C_OK;
}

static int convert_fill(const struct reading *reading, char *element)
{
    const struct layout *layout = reading->layout;
    if (layout->fill.size == 0 && !layout->type->has_pointers)
        return H5C_OK;
    struct reading scalar = *reading;
    scalar.out = element;
    return convert_elements(&scalar, layout->type, layout->fill, 1);
}

static int fill_all(const struct reading *reading)
{
    if (reading->flags & TOOLS_ONLY_WRITTEN)
        return STATUS_SERVE;
    char *element = calloc(1, reading->type->size);
    int rc = element ? convert_fill(reading, element) : FAIL_NO_MEMORY();
    struct layout layout = {.fill = {element, reading->type->size}};
    struct reading filling = {.layout = &layout,
                              .out = reading->out,
                              .converter = converter_copying(reading->type->size)};
    if (rc == H5C_OK)
        rc = selection_visit_all(reading->selection, reading->layout->shape, deliver_row,
                                 &(struct origin){.reading = &filling});
    free(element);
    return rc;
}

static int read_sorted(const struct reading *reading)
{
    bool fills_missing = reads_as_fill(H5C_ERR_NO_FILE, reading->flags);
    struct coverage coverage = {0};
    int rc = visit_parts(reading, add_to_coverage, &coverage);
    bool covered = !coverage.may_overlap && coverage.n_covered == reading->selection->n_elements;
    if (rc == H5C_OK && !covered && !fills_missing)
        rc = refuse_absent_sources(reading);
    if (rc == H5C_OK && (!covered || fills_missing))
        rc = fill_all(reading);
    return rc ? rc : visit_parts(reading, read_part, NULL);
}

static int compare_first_coordinates(const void *left, const void *right, void *context)
{
    const struct selection *selection = context;
    uint64_t a = selection->points[*(const uint64_t *)left * (size_t)selection->rank];
    uint64_t b = selection->points[*(const uint64_t *)right * (size_t)selection->rank];
    return (a > b) - (a < b);
}

/* Sorts the points first, so that each mapping can find its own by binary search. */
static int read_virtual_points(struct reading reading)
{
    const struct selection *given = reading.selection;
    size_t n = given->n_elements, rank = (size_t)given->rank;
    uint64_t *to = reallocarray(NULL, n, (rank + 1) * sizeof *to);
    if (!to)
        return FAIL_NO_MEMORY();
    uint64_t *points = to + n;
    for (size_t i = 0; i < n; i++)
        to[i] = i;
    qsort_r(to, n, sizeof *to, compare_first_coordinates, (void *)given);
    for (size_t i = 0; i < n; i++) {
        memcpy(points + i * rank, given->points + to[i] * rank, rank * sizeof *points);
        to[i] = selection_point_to(given, to[i]);
    }
    reading.selection =
        &(struct selection){.rank = given->rank, .n_elements = n, .points = points, .point_to = to};
    int rc = read_sorted(&reading);
    free(to);
    return rc;
}

int read_virtual(const struct reading *reading)
{
    return reading->selection->points ? read_virtual_points(*reading) : read_sorted(reading);
}
