/*
 * Served reads. A selection is cut along the chunk grid into tiles, so that no chunk is decoded
 * twice, and the tiles' blocks are packed into parts: questions of bounded cost. A part that needs
 * too much of its worker's memory is halved. Parts start large, as each decodes its chunks anew.
 */
#include <endian.h>
#include <string.h>

#include "client/src/storage/fetch.h"

#define PART_BYTES (4 * MIB)
#define PART_CHUNKS 1000
#define PART_DECODED_BYTES (16 * MIB)
#define PART_QUESTION_BYTES (256 * KIB)
/* Enough to keep several workers busy, and few enough not to crowd out other readers. */
#define PARTS_PER_ROUND 4
/* A lower limit for elements with pointers, as the size of their targets is unknown. */
#define PART_ELEMENTS_WITH_POINTERS 16384
/* If this small a fraction of a filtered chunk is too heavy, the chunk itself is: stop halving. */
#define MOST_PARTS_OF_CHUNK 16

/* One question. A block is a run for each axis; a point is one run, of which only `to` counts. */
struct served_part {
    const struct served_read *served;
    struct buffer selections;
    run_vector runs;
    uint64_t n_selections, n_elements, n_chunks;
};

struct served_read {
    const struct reading *reading;
    uint64_t most_elements, most_chunks;
    uint64_t least_elements;    /* a part this small is not halved further */
    uint64_t too_many_elements; /* a worker has refused a part of this size */
    const uint64_t *cell_shape; /* the chunk shape; NULL if not chunked */
    bool tile_is_chunk;         /* chunks are filtered, and so large that each is a part */
    bool tile_is_new;
    struct served_part parts[PARTS_PER_ROUND];
    size_t n_parts; /* how many parts are full */
};

static int deliver_blocks(struct origin *origin, void *context)
{
    const struct served_part *part = context;
    struct axis axes[H5C_MAX_RANK];
    struct run packed[H5C_MAX_RANK];
    struct selection block = {.rank = origin->reading->selection->rank,
                              .axes = axes,
                              .first_to = origin->reading->selection->first_to};
    const struct run *runs = part->runs.items;
    int rc = H5C_OK;
    for (uint64_t i = 0; rc == H5C_OK && i < part->n_selections; i++) {
        uint64_t shape[H5C_MAX_RANK], size = origin->reading->converter.from_size;
        for (int axis = 0; axis < block.rank; axis++, runs++) {
            packed[axis] = (struct run){0, 1, runs->count, runs->to, runs->to_step};
            axes[axis] = (struct axis){&packed[axis], 1};
            shape[axis] = runs->count;
            size *= runs->count;
        }
        struct box box;
        box_init(&box, block.rank, shape);
        rc = selection_visit(&block, &box, deliver_row, origin);
        origin->memory += size;
    }
    return rc;
}

static int deliver_points(struct origin *origin, void *context)
{
    const struct served_part *part = context;
    const struct run *runs = part->runs.items;
    int rc = H5C_OK;
    for (uint64_t i = 0; rc == H5C_OK && i < part->n_selections; i++)
        rc = deliver_row(&(struct row){i, 1, runs[i].to, 1, 1}, origin);
    return rc;
}

static int take_part(struct query *query, int status, struct bytes body)
{
    struct served_part *part = query->context;
    const struct served_read *served = part->served;
    const struct reading *reading = served->reading;
    if (status == H5C_ERR_LIMIT && part->n_elements > served->least_elements)
        return STATUS_TOO_HEAVY;
    if (status)
        return status;
    return reading_take_values(reading, part->n_elements, body,
                               reading->selection->points ? deliver_points : deliver_blocks, part);
}

static void append_number(struct served_part *part, uint64_t number)
{
    number = htole64(number);
    buffer_append(&part->selections, &number, sizeof number);
}

static uint64_t block_elements(const struct run *runs, int rank)
{
    uint64_t n_elements = 1;
    for (int axis = 0; axis < rank; axis++)
        n_elements *= runs[axis].count;
    return n_elements;
}

static void append_block(struct served_part *part, const struct run *runs, int rank)
{
    for (int axis = 0; axis < rank; axis++) {
        append_number(part, runs[axis].start);
        append_number(part, runs[axis].step);
        append_number(part, runs[axis].count);
        vector_push(&part->runs, runs[axis]);
    }
    part->n_selections++;
    part->n_elements += block_elements(runs, rank);
}

static void part_deinit(struct served_part *part)
{
    buffer_deinit(&part->selections);
    vector_deinit(&part->runs);
}

/* Half of the selections, or of the only block along its first axis that has several indices. */
static struct served_part part_half(const struct served_part *whole,
                                    const struct selection *selection, bool second)
{
    struct served_part half = {0};
    const struct run *runs = whole->runs.items;
    uint64_t middle = whole->n_selections / 2, first = second ? middle : 0;
    uint64_t n = second ? whole->n_selections - middle : middle;
    if (selection->points) {
        size_t size = whole->selections.size / whole->n_selections;
        buffer_append(&half.selections, whole->selections.data + first * size, n * size);
        vector_append(&half.runs, runs + first, n);
        half.n_selections = half.n_elements = n;
    } else if (whole->n_selections > 1) {
        for (uint64_t i = first; i < first + n; i++)
            append_block(&half, runs + i * (size_t)selection->rank, selection->rank);
    } else {
        struct run block[H5C_MAX_RANK], *cut = block;
        memcpy(block, runs, whole->runs.count * sizeof *runs);
        while (cut->count == 1)
            cut++;
        uint64_t n_before = cut->count / 2;
        cut->start += second ? n_before * cut->step : 0;
        cut->to += second ? n_before * cut->to_step : 0;
        cut->count = second ? cut->count - n_before : n_before;
        append_block(&half, block, selection->rank);
    }
    return half;
}

static int send_parts(struct served_read *served, struct served_part *parts, size_t n_parts);

/* Sends the halves one after the other, so that each gets all of the worker's memory. */
static int send_halves(struct served_read *served, const struct served_part *whole)
{
    int rc = H5C_OK;
    for (int second = 0; rc == H5C_OK && second <= 1; second++) {
        struct served_part half = part_half(whole, served->reading->selection, second);
        rc = send_parts(served, &half, 1);
        part_deinit(&half);
    }
    return rc;
}

static int send_parts(struct served_read *served, struct served_part *parts, size_t n_parts)
{
    const struct reading *reading = served->reading;
    struct query queries[PARTS_PER_ROUND];
    struct served_part *heavy[PARTS_PER_ROUND];
    size_t n_queries = 0, n_heavy = 0;
    for (struct served_part *part = parts; part < parts + n_parts; part++) {
        if (part->selections.failed || part->runs.failed)
            return FAIL_NO_MEMORY();
        if (part->n_elements >= served->too_many_elements) {
            heavy[n_heavy++] = part;
            continue;
        }
        part->served = served;
        queries[n_queries++] =
            (struct query){.source = reading->source,
                           .question = {.kind = QUESTION_READ,
                                        .name = reading->object->name,
                                        .type = reading_served_type(reading),
                                        .points = reading->selection->points,
                                        .gives_addresses = reading_gives_addresses(reading),
                                        .n_selections = part->n_selections,
                                        .selections = buffer_bytes(&part->selections)},
                           .handler = take_part,
                           .context = part};
    }
    answers_obtain(reading->source->client, queries, n_queries);
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < n_queries; i++) {
        if (queries[i].status != STATUS_TOO_HEAVY) {
            rc = query_outcome(&queries[i]);
            continue;
        }
        struct served_part *part = heavy[n_heavy++] = queries[i].context;
        /* With pointers, one heavy part says nothing about the size of the others. */
        if (!reading->layout->type->has_pointers)
            served->too_many_elements = MIN(served->too_many_elements, part->n_elements);
    }
    answers_release(queries, n_queries);
    for (size_t i = 0; rc == H5C_OK && i < n_heavy; i++)
        rc = send_halves(served, heavy[i]);
    return rc;
}

static int send_round(struct served_read *served)
{
    int rc = send_parts(served, served->parts, served->n_parts);
    for (; served->n_parts > 0; served->n_parts--) {
        struct served_part *part = &served->parts[served->n_parts - 1];
        part->selections.size = part->runs.count = 0;
        part->n_selections = part->n_elements = part->n_chunks = 0;
    }
    return rc;
}

/* Finds a part with room for a selection that adds `n_elements` and `n_chunks` new chunks. */
static int make_room(struct served_read *served, uint64_t n_elements, uint64_t n_chunks,
                     struct served_part **result)
{
    struct served_part *part = &served->parts[served->n_parts];
    bool is_full = part->n_elements + n_elements > served->most_elements ||
                   part->n_chunks + n_chunks > served->most_chunks;
    if (served->tile_is_chunk)
        is_full = n_chunks > 0;
    if (part->n_selections > 0 && (is_full || part->selections.size > PART_QUESTION_BYTES)) {
        int rc = ++served->n_parts == PARTS_PER_ROUND ? send_round(served) : H5C_OK;
        if (rc)
            return rc;
        part = &served->parts[served->n_parts];
    }
    part->n_chunks += n_chunks;
    *result = part;
    return H5C_OK;
}

static int add_point(struct served_read *served, size_t index, bool in_new_chunk)
{
    const struct selection *selection = served->reading->selection;
    struct served_part *part;
    int rc = make_room(served, 1, in_new_chunk, &part);
    if (rc)
        return rc;
    for (int axis = 0; axis < selection->rank; axis++)
        append_number(part, selection->points[index * (size_t)selection->rank + (size_t)axis]);
    vector_push(&part->runs, (struct run){.to = selection_point_to(selection, index)});
    part->n_selections++;
    part->n_elements++;
    return H5C_OK;
}

static int add_points(struct served_read *served)
{
    const struct selection *selection = served->reading->selection;
    struct chunk_iter iter = {0};
    int rc =
        served->cell_shape ? chunk_iter_start(&iter, served->reading->layout, selection) : H5C_OK;
    const struct placed_point *sorted = iter.points;
    for (size_t i = 0; rc == H5C_OK && i < selection->n_elements; i++)
        rc = sorted ? add_point(served, sorted[i].index,
                                i == 0 || sorted[i].chunk != sorted[i - 1].chunk)
                    : add_point(served, i, false);
    chunk_iter_end(&iter);
    return rc;
}

static int add_block(struct served_read *served, const struct run *runs)
{
    int rank = served->reading->selection->rank;
    uint64_t n_chunks = served->cell_shape && (served->tile_is_new || !served->tile_is_chunk);
    served->tile_is_new = false;
    for (int axis = 0; served->cell_shape && axis < rank; axis++)
        n_chunks *= MIN(runs[axis].count, run_last(&runs[axis]) / served->cell_shape[axis] -
                                              runs[axis].start / served->cell_shape[axis] + 1);
    struct served_part *part;
    int rc = make_room(served, block_elements(runs, rank), n_chunks, &part);
    if (rc == H5C_OK)
        append_block(part, runs, rank);
    return rc;
}

/* Adds every combination of the tile's runs, from `axis` on. */
static int add_blocks(struct served_read *served, const struct grid_iter *tile, int axis,
                      struct run *runs)
{
    if (axis == tile->selection->rank)
        return add_block(served, runs);
    uint64_t low = tile->cell[axis] * tile->cell_shape[axis];
    uint64_t high = low + MIN(tile->cell_shape[axis], UINT64_MAX - low);
    struct axis inside = axis_slice(tile->selection->axes[axis], low, high);
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < inside.n_runs; i++) {
        runs[axis] = inside.runs[i];
        if (run_clip(&runs[axis], low, high))
            rc = add_blocks(served, tile, axis + 1, runs);
    }
    return rc;
}

/* Grows a tile from one chunk or element, along the last axes first, until it fills a part. */
static void choose_tile(const struct served_read *served, uint64_t *tile_shape)
{
    const struct layout *layout = served->reading->layout;
    const uint64_t *unit = served->cell_shape;
    uint64_t unit_elements = 1, room = served->most_elements;
    if (unit)
        room = multiply_all(&unit_elements, unit, layout->rank)
                   ? MIN(room / MAX(unit_elements, 1), served->most_chunks)
                   : 1;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        uint64_t length = unit ? unit[axis] : 1;
        uint64_t n_units = MAX(MIN(room, divide_up(layout->shape[axis], length)), 1);
        tile_shape[axis] = n_units * length;
        room /= n_units;
    }
}

static int add_tiles(struct served_read *served)
{
    uint64_t tile_shape[H5C_MAX_RANK];
    choose_tile(served, tile_shape);
    struct grid_iter tile;
    grid_iter_start(&tile, served->reading->selection, tile_shape);
    struct run runs[H5C_MAX_RANK] = {0};
    int rc;
    do {
        served->tile_is_new = true;
        rc = add_blocks(served, &tile, 0, runs);
    } while (rc == H5C_OK && grid_iter_next(&tile));
    return rc;
}

static void plan_for_chunks(struct served_read *served)
{
    const struct layout *layout = served->reading->layout;
    uint64_t chunk_bytes = layout_chunk_bytes(layout);
    served->cell_shape = layout->chunk_shape;
    served->most_chunks = MAX(MIN(PART_DECODED_BYTES / MAX(chunk_bytes, 1), PART_CHUNKS), 1);
    served->tile_is_chunk = layout->n_filters > 0 && chunk_bytes > PART_BYTES / 2;
    if (served->tile_is_chunk && !layout->type->has_pointers) {
        size_t size = MAX(layout->type->size, served->reading->type->size);
        served->least_elements = MAX(chunk_bytes / MOST_PARTS_OF_CHUNK / size, 1);
    }
}

static struct served_read plan_served(const struct reading *reading)
{
    const h5c_datatype *stored = reading->layout->type;
    struct served_read served = {.reading = reading,
                                 .most_elements =
                                     MAX(PART_BYTES / MAX(stored->size, reading->type->size), 1),
                                 .most_chunks = PART_CHUNKS,
                                 .least_elements = 1,
                                 .too_many_elements = UINT64_MAX};
    if (stored->has_pointers)
        served.most_elements = MIN(served.most_elements, PART_ELEMENTS_WITH_POINTERS);
    if (reading->layout->storage == H5C_CHUNKED)
        plan_for_chunks(&served);
    return served;
}

static int finish_served(struct served_read *served, int status)
{
    if (status == H5C_OK) {
        served->n_parts++;
        status = send_round(served);
    }
    for (size_t i = 0; i < PARTS_PER_ROUND; i++)
        part_deinit(&served->parts[i]);
    return status;
}

int read_served(const struct reading *reading)
{
    struct served_read served = plan_served(reading);
    return finish_served(&served,
                         reading->selection->points ? add_points(&served) : add_tiles(&served));
}

int read_served_whole_chunks(const struct reading *reading, const struct chunk_iter *iter,
                             const struct chunk *chunks, size_t n_chunks)
{
    const struct layout *layout = reading->layout;
    struct reading of_blocks = *reading;
    of_blocks.selection = &(struct selection){.rank = layout->rank};
    struct served_read served = plan_served(&of_blocks);
    struct box box;
    box_init(&box, layout->rank, layout->chunk_shape);
    struct run runs[H5C_MAX_RANK] = {0};
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < n_chunks; i++) {
        chunk_iter_place(iter, chunks[i].number, &box);
        for (int axis = 0; axis < layout->rank; axis++)
            runs[axis] = (struct run){box.low[axis], 1,
                                      MIN(box.high[axis], layout->shape[axis]) - box.low[axis], 0,
                                      box.strides[axis]};
        runs[0].to = i * box.strides[0] * layout->chunk_shape[0];
        served.tile_is_new = true;
        rc = add_block(&served, runs);
    }
    return finish_served(&served, rc);
}
