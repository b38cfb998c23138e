#include "client/src/select/numbering.h"

#include <stdlib.h>

#include "client/src/base/error.h"

#define MOST_SPANS (1 << 24)

/* Consecutive elements along the last axis, from `offset` in the bounds and from `ordinal`. */
struct numbered_run {
    uint64_t offset, length, ordinal;
};

bool pattern_ordinal(const struct pattern *pattern, uint64_t index, uint64_t *ordinal)
{
    uint64_t distance = index - pattern->start, within = distance % pattern->stride;
    *ordinal = distance / pattern->stride * pattern->block + within;
    return index >= pattern->start && within < pattern->block && *ordinal < pattern->length;
}

uint64_t pattern_length_below(const struct pattern *pattern, uint64_t end)
{
    uint64_t distance = end - MIN(end, pattern->start);
    return distance / pattern->stride * pattern->block +
           MIN(distance % pattern->stride, pattern->block);
}

int region_unlimited_axis(const struct region *region)
{
    for (int axis = 0; region->kind == REGION_REGULAR && axis < region->rank; axis++)
        if (region->numbers[4 * axis + 2] == UNLIMITED ||
            region->numbers[4 * axis + 3] == UNLIMITED)
            return axis;
    return -1;
}

struct pattern region_pattern(const struct region *region, int axis)
{
    const uint64_t *numbers = region->numbers + 4 * (size_t)axis;
    uint64_t start = numbers[0], stride = numbers[1], count = numbers[2], block = numbers[3];
    uint64_t length = count == UNLIMITED || block == UNLIMITED ? UNLIMITED : count * block;
    if (count == 1 || stride == block)
        return (struct pattern){start, 1, 1, length};
    return (struct pattern){start, stride, block, length};
}

static void start(struct numbering *numbering, int rank)
{
    numbering->rank = rank;
    numbering->is_empty = false;
    numbering->blocks = NULL;
    numbering->spans = NULL;
    numbering->n_spans = 0;
}

void numbering_set_axis(struct numbering *numbering, int axis, struct pattern pattern)
{
    numbering->axes[axis] = pattern;
    numbering->bounds.low[axis] = pattern.start;
    numbering->bounds.high[axis] = pattern.length == UNLIMITED ? UNLIMITED
                                   : pattern.length
                                       ? pattern_index(&pattern, pattern.length - 1) + 1
                                       : pattern.start;
    numbering->is_empty |= pattern.length == 0;
}

void numbering_init_all(struct numbering *numbering, int rank, const uint64_t *shape)
{
    start(numbering, rank);
    for (int axis = 0; axis < rank; axis++)
        numbering_set_axis(numbering, axis, (struct pattern){0, 1, 1, shape[axis]});
}

void numbering_init(struct numbering *numbering, const struct region *region)
{
    start(numbering, region->rank);
    if (region->kind == REGION_REGULAR) {
        for (int axis = 0; axis < region->rank; axis++)
            numbering_set_axis(numbering, axis, region_pattern(region, axis));
        return;
    }
    numbering->blocks = region;
    numbering->is_empty = region->n_numbers == 0;
    size_t rank = (size_t)region->rank;
    for (size_t axis = 0; axis < rank; axis++) {
        uint64_t low = UINT64_MAX, high = 0;
        for (size_t i = axis; i < region->n_numbers; i += 2 * rank) {
            low = MIN(low, region->numbers[i]);
            high = MAX(high, region->numbers[i + rank] + 1);
        }
        numbering->bounds.low[axis] = MIN(low, high);
        numbering->bounds.high[axis] = high;
    }
}

static uint64_t offset_in(const struct box *box, int rank, const uint64_t *coordinates)
{
    uint64_t offset = 0;
    for (int axis = 0; axis < rank; axis++)
        offset += (coordinates[axis] - box->low[axis]) * box->strides[axis];
    return offset;
}

void box_coordinates(const struct box *box, int rank, uint64_t offset, uint64_t *coordinates)
{
    for (int axis = 0; axis < rank; offset %= box->strides[axis++])
        coordinates[axis] = box->low[axis] + offset / box->strides[axis];
}

typedef VECTOR(struct numbered_run) span_vector;

static void add_spans(span_vector *spans, const struct numbering *numbering, const uint64_t *first,
                      int axis, uint64_t offset)
{
    uint64_t length = first[numbering->rank + axis] - first[axis] + 1;
    if (axis == numbering->rank - 1) {
        vector_push(spans, (struct numbered_run){offset, length, 0});
        spans->failed |= spans->count > MOST_SPANS;
        return;
    }
    for (uint64_t i = 0; i < length && !spans->failed; i++)
        add_spans(spans, numbering, first, axis + 1, offset + i * numbering->bounds.strides[axis]);
}

static int compare_spans(const void *left, const void *right)
{
    uint64_t a = ((const struct numbered_run *)left)->offset,
             b = ((const struct numbered_run *)right)->offset;
    return (a > b) - (a < b);
}

static int index_blocks(struct numbering *numbering)
{
    const struct region *region = numbering->blocks;
    span_vector spans = {0};
    for (size_t i = 0; i < region->n_numbers; i += 2 * (size_t)region->rank)
        add_spans(&spans, numbering, region->numbers + i, 0,
                  offset_in(&numbering->bounds, region->rank, region->numbers + i));
    numbering->spans = spans.items;
    numbering->n_spans = spans.count;
    if (numbering->n_spans > MOST_SPANS)
        return FAIL(H5C_ERR_LIMIT, "an irregular mapping can have at most %d rows", MOST_SPANS);
    if (spans.failed)
        return FAIL_NO_MEMORY();
    numbering->n_elements = 0;
    if (numbering->n_spans > 0)
        qsort(numbering->spans, numbering->n_spans, sizeof(struct numbered_run), compare_spans);
    for (size_t i = 0; i < numbering->n_spans; i++) {
        numbering->spans[i].ordinal = numbering->n_elements;
        numbering->n_elements += numbering->spans[i].length;
    }
    return H5C_OK;
}

int numbering_index(struct numbering *numbering)
{
    struct box *bounds = &numbering->bounds;
    uint64_t stride = 1;
    for (int axis = numbering->rank - 1; axis >= 0; axis--) {
        bounds->strides[axis] = stride;
        if (__builtin_mul_overflow(stride, bounds->high[axis] - bounds->low[axis], &stride))
            return FAIL(H5C_ERR_LIMIT, "a mapping spans more than 2^64 elements");
    }
    return numbering->blocks ? index_blocks(numbering) : H5C_OK;
}

/* The last span whose offset, or else ordinal, is at most `value`; or the first. */
static const struct numbered_run *find_span(const struct numbering *numbering, bool by_offset,
                                            uint64_t value)
{
    size_t low = 0, high = numbering->n_spans;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        const struct numbered_run *span = &numbering->spans[middle];
        if ((by_offset ? span->offset : span->ordinal) <= value)
            low = middle;
        else
            high = middle;
    }
    return &numbering->spans[low];
}

bool numbering_ordinal(const struct numbering *numbering, const uint64_t *coordinates,
                       uint64_t *ordinal)
{
    *ordinal = 0;
    for (int axis = 0; axis < numbering->rank; axis++) {
        uint64_t along;
        if (coordinates[axis] < numbering->bounds.low[axis] ||
            coordinates[axis] >= numbering->bounds.high[axis])
            return false;
        if (numbering->blocks)
            continue;
        if (!pattern_ordinal(&numbering->axes[axis], coordinates[axis], &along))
            return false;
        *ordinal = *ordinal * numbering->axes[axis].length + along;
    }
    if (!numbering->blocks)
        return true;
    uint64_t offset = offset_in(&numbering->bounds, numbering->rank, coordinates);
    const struct numbered_run *span = find_span(numbering, true, offset);
    *ordinal = span->ordinal + (offset - span->offset);
    return offset >= span->offset && offset - span->offset < span->length;
}

void numbering_coordinates(const struct numbering *numbering, uint64_t ordinal,
                           uint64_t *coordinates)
{
    if (numbering->blocks) {
        const struct numbered_run *span = find_span(numbering, false, ordinal);
        box_coordinates(&numbering->bounds, numbering->rank,
                        span->offset + (ordinal - span->ordinal), coordinates);
        return;
    }
    for (int axis = numbering->rank - 1; axis >= 0; axis--) {
        const struct pattern *pattern = &numbering->axes[axis];
        coordinates[axis] = pattern_index(pattern, ordinal % pattern->length);
        ordinal /= pattern->length;
    }
}

void numbering_deinit(struct numbering *numbering)
{
    free(numbering->spans);
    numbering->spans = NULL;
}

uint64_t numbering_count(const struct numbering *numbering)
{
    uint64_t count = numbering->blocks ? numbering->n_elements : 1;
    for (int axis = 0; !numbering->blocks && axis < numbering->rank; axis++)
        if (!multiply_all(&count, &numbering->axes[axis].length, 1))
            return UINT64_MAX;
    return count;
}
