/*
 * Served reads. A selection is cut along the chunk grid into tiles, so that no chunk is decoded
 * twice, and the tiles' blocks are packed into questions of bounded cost. A question that
 * proves too heavy for its worker is halved: each part costs a decoding, so parts stay large.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "client/src/meta/chunk_walk.h"
#include "client/src/storage/reading.h"

#define PARCEL_BYTES (4 * MIB)
#define PARCEL_CHUNKS 1000
#define PARCEL_DECODED_BYTES (16 * MIB)
#define PARCEL_QUESTION_BYTES (256 * KIB)
/* Enough to keep several workers busy, and few enough not to crowd out other readers. */
#define PARCELS_PER_ROUND 4
/* Nobody knows beforehand how much these point to. */
#define PARCEL_ELEMENTS_WITH_POINTERS 16384
/* If even this small a part of a filtered chunk is too heavy, then the chunk itself is. */
#define MOST_PARTS_OF_CHUNK 16

/* One question. A block is a run for each axis; a point is one run, of which only `to` counts. */
struct parcel {
    struct buffer selections, runs;
    uint64_t n_selections, n_elements, n_chunks;
};

struct service {
    const struct reading *reading;
    uint64_t most_elements, most_chunks;
    uint64_t least_elements;    /* a parcel of no more is not worth halving */
    uint64_t too_many_elements; /* as a worker has shown */
    const uint64_t *cell_shape; /* the chunk's; NULL if there are none */
    bool tile_is_chunk;         /* a filtered one, and so large that it gets a parcel to itself */
    bool tile_is_new;
    struct parcel parcels[PARCELS_PER_ROUND];
    size_t n_parcels; /* that are full */
};

static int deliver_blocks(struct origin *origin, void *context)
{
    const struct parcel *parcel = context;
    struct selection block = {.rank = origin->reading->selection->rank,
                              .first_to = origin->reading->selection->first_to};
    const struct run *runs = (const struct run *)parcel->runs.data;
    int rc = H5C_OK;
    for (uint64_t i = 0; rc == H5C_OK && i < parcel->n_selections; i++) {
        uint64_t shape[H5C_MAX_RANK], size = origin->reading->converter.from_size;
        for (int axis = 0; axis < block.rank; axis++, runs++) {
            block.single_runs[axis] = (struct run){0, 1, runs->count, runs->to, runs->to_step};
            block.axes[axis] = (struct axis){&block.single_runs[axis], 1};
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
    const struct parcel *parcel = context;
    const struct run *runs = (const struct run *)parcel->runs.data;
    int rc = H5C_OK;
    for (uint64_t i = 0; rc == H5C_OK && i < parcel->n_selections; i++)
        rc = deliver_row(&(struct row){i, 1, runs[i].to, 1, 1}, origin);
    return rc;
}

static int take_parcel(struct query *query, int status, struct bytes body)
{
    const struct service *service = query->subject;
    const struct reading *reading = service->reading;
    struct parcel *parcel = query->results;
    if (status == H5C_ERR_LIMIT && parcel->n_elements > service->least_elements)
        return STATUS_TOO_HEAVY;
    if (status)
        return status;
    return reading_take_values(reading, parcel->n_elements, body,
                               reading->selection->points ? deliver_points : deliver_blocks,
                               parcel);
}

static void append_number(struct parcel *parcel, uint64_t number)
{
    number = htole64(number);
    buffer_append(&parcel->selections, &number, sizeof number);
}

static uint64_t block_elements(const struct run *runs, int rank)
{
    uint64_t n_elements = 1;
    for (int axis = 0; axis < rank; axis++)
        n_elements *= runs[axis].count;
    return n_elements;
}

static void append_block(struct parcel *parcel, const struct run *runs, int rank)
{
    for (int axis = 0; axis < rank; axis++) {
        append_number(parcel, runs[axis].start);
        append_number(parcel, runs[axis].step);
        append_number(parcel, runs[axis].count);
        buffer_append(&parcel->runs, &runs[axis], sizeof runs[axis]);
    }
    parcel->n_selections++;
    parcel->n_elements += block_elements(runs, rank);
}

static void parcel_deinit(struct parcel *parcel)
{
    buffer_deinit(&parcel->selections);
    buffer_deinit(&parcel->runs);
}

/* Half of the selections, or of the only block along its first axis that has several indices. */
static struct parcel parcel_half(const struct parcel *whole, const struct selection *selection,
                                 bool second)
{
    struct parcel half = {0};
    const struct run *runs = (const struct run *)whole->runs.data;
    uint64_t middle = whole->n_selections / 2, first = second ? middle : 0;
    uint64_t n = second ? whole->n_selections - middle : middle;
    if (selection->points) {
        size_t size = whole->selections.size / whole->n_selections;
        buffer_append(&half.selections, whole->selections.data + first * size, n * size);
        buffer_append(&half.runs, runs + first, n * sizeof *runs);
        half.n_selections = half.n_elements = n;
    } else if (whole->n_selections > 1) {
        for (uint64_t i = first; i < first + n; i++)
            append_block(&half, runs + i * (size_t)selection->rank, selection->rank);
    } else {
        struct run block[H5C_MAX_RANK], *cut = block;
        memcpy(block, runs, whole->runs.size);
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

static int send_parcels(struct service *service, struct parcel *parcels, size_t n_parcels);

/* One after the other, so that a worker has room for each. */
static int send_halves(struct service *service, const struct parcel *whole)
{
    int rc = H5C_OK;
    for (int second = 0; rc == H5C_OK && second <= 1; second++) {
        struct parcel half = parcel_half(whole, service->reading->selection, second);
        rc = send_parcels(service, &half, 1);
        parcel_deinit(&half);
    }
    return rc;
}

static int send_parcels(struct service *service, struct parcel *parcels, size_t n_parcels)
{
    const struct reading *reading = service->reading;
    struct query queries[PARCELS_PER_ROUND];
    struct parcel *heavy[PARCELS_PER_ROUND];
    size_t n_queries = 0, n_heavy = 0;
    for (struct parcel *parcel = parcels; parcel < parcels + n_parcels; parcel++) {
        if (parcel->selections.failed || parcel->runs.failed)
            return FAIL_NO_MEMORY();
        if (parcel->n_elements >= service->too_many_elements) {
            heavy[n_heavy++] = parcel;
            continue;
        }
        queries[n_queries++] =
            (struct query){.source = reading->source,
                           .question = {.kind = QUESTION_READ,
                                        .name = reading->object->name,
                                        .type = reading_served_type(reading),
                                        .points = reading->selection->points,
                                        .n_selections = parcel->n_selections,
                                        .selections = buffer_bytes(&parcel->selections)},
                           .subject = service,
                           .results = parcel};
    }
    int rc = ask_all(reading->source->client, queries, n_queries, take_parcel);
    if (rc && rc != STATUS_TOO_HEAVY)
        return rc;
    /* Only the first failure's cause is kept, so the others are asked again for theirs. */
    rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < n_queries; i++) {
        struct parcel *parcel = queries[i].results;
        if (queries[i].status == STATUS_TOO_HEAVY) {
            heavy[n_heavy++] = parcel;
            /* What some elements point to says nothing about others. */
            if (!reading->layout->type->has_pointers)
                service->too_many_elements = MIN(service->too_many_elements, parcel->n_elements);
        } else if (queries[i].status) {
            rc = send_parcels(service, parcel, 1);
        }
    }
    for (size_t i = 0; rc == H5C_OK && i < n_heavy; i++)
        rc = send_halves(service, heavy[i]);
    return rc;
}

static int send_round(struct service *service)
{
    int rc = send_parcels(service, service->parcels, service->n_parcels);
    for (; service->n_parcels > 0; service->n_parcels--) {
        struct parcel *parcel = &service->parcels[service->n_parcels - 1];
        parcel->selections.size = parcel->runs.size = 0;
        parcel->n_selections = parcel->n_elements = parcel->n_chunks = 0;
    }
    return rc;
}

/* Finds a parcel with room for a selection, which touches `n_chunks` that the last one did not. */
static int make_room(struct service *service, uint64_t n_elements, uint64_t n_chunks,
                     struct parcel **result)
{
    struct parcel *parcel = &service->parcels[service->n_parcels];
    bool is_full = parcel->n_elements + n_elements > service->most_elements ||
                   parcel->n_chunks + n_chunks > service->most_chunks;
    if (service->tile_is_chunk)
        is_full = n_chunks > 0;
    if (parcel->n_selections > 0 && (is_full || parcel->selections.size > PARCEL_QUESTION_BYTES)) {
        int rc = ++service->n_parcels == PARCELS_PER_ROUND ? send_round(service) : H5C_OK;
        if (rc)
            return rc;
        parcel = &service->parcels[service->n_parcels];
    }
    parcel->n_chunks += n_chunks;
    *result = parcel;
    return H5C_OK;
}

static int add_point(struct service *service, size_t index, bool in_new_chunk)
{
    const struct selection *selection = service->reading->selection;
    struct parcel *parcel;
    int rc = make_room(service, 1, in_new_chunk, &parcel);
    if (rc)
        return rc;
    for (int axis = 0; axis < selection->rank; axis++)
        append_number(parcel, selection->points[index * (size_t)selection->rank + (size_t)axis]);
    struct run run = {.to = selection_point_to(selection, index)};
    buffer_append(&parcel->runs, &run, sizeof run);
    parcel->n_selections++;
    parcel->n_elements++;
    return H5C_OK;
}

static int add_points(struct service *service)
{
    const struct selection *selection = service->reading->selection;
    struct chunk_walk walk = {0};
    int rc =
        service->cell_shape ? chunk_walk_start(&walk, service->reading->layout, selection) : H5C_OK;
    const struct placed_point *sorted = walk.points;
    for (size_t i = 0; rc == H5C_OK && i < selection->n_elements; i++)
        rc = sorted ? add_point(service, sorted[i].index,
                                i == 0 || sorted[i].chunk != sorted[i - 1].chunk)
                    : add_point(service, i, false);
    chunk_walk_end(&walk);
    return rc;
}

static int add_block(struct service *service, const struct run *runs)
{
    int rank = service->reading->selection->rank;
    uint64_t n_chunks = service->cell_shape && (service->tile_is_new || !service->tile_is_chunk);
    service->tile_is_new = false;
    for (int axis = 0; service->cell_shape && axis < rank; axis++)
        n_chunks *= MIN(runs[axis].count, run_last(&runs[axis]) / service->cell_shape[axis] -
                                              runs[axis].start / service->cell_shape[axis] + 1);
    struct parcel *parcel;
    int rc = make_room(service, block_elements(runs, rank), n_chunks, &parcel);
    if (rc == H5C_OK)
        append_block(parcel, runs, rank);
    return rc;
}

/* Adds every combination of the tile's runs, from `axis` on. */
static int add_blocks(struct service *service, const struct grid_walk *tile, int axis,
                      struct run *runs)
{
    if (axis == tile->selection->rank)
        return add_block(service, runs);
    uint64_t low = tile->cell[axis] * tile->cell_shape[axis];
    uint64_t high = low + MIN(tile->cell_shape[axis], UINT64_MAX - low);
    struct axis inside = axis_slice(tile->selection->axes[axis], low, high);
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && i < inside.n_runs; i++) {
        runs[axis] = inside.runs[i];
        if (run_clip(&runs[axis], low, high))
            rc = add_blocks(service, tile, axis + 1, runs);
    }
    return rc;
}

/* Grows a chunk, or an element, along the last axes first, to as much as a parcel takes. */
static void choose_tile(const struct service *service, uint64_t *tile_shape)
{
    const struct layout *layout = service->reading->layout;
    const uint64_t *unit = service->cell_shape;
    uint64_t unit_elements = 1, room = service->most_elements;
    if (unit)
        room = multiply_all(&unit_elements, unit, layout->rank)
                   ? MIN(room / MAX(unit_elements, 1), service->most_chunks)
                   : 1;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        uint64_t length = unit ? unit[axis] : 1;
        uint64_t n_units = MAX(MIN(room, divide_up(layout->shape[axis], length)), 1);
        tile_shape[axis] = n_units * length;
        room /= n_units;
    }
}

static int add_tiles(struct service *service)
{
    uint64_t tile_shape[H5C_MAX_RANK];
    choose_tile(service, tile_shape);
    struct grid_walk tile;
    grid_walk_start(&tile, service->reading->selection, tile_shape);
    struct run runs[H5C_MAX_RANK] = {0};
    int rc;
    do {
        service->tile_is_new = true;
        rc = add_blocks(service, &tile, 0, runs);
    } while (rc == H5C_OK && grid_walk_next(&tile));
    return rc;
}

static void plan_for_chunks(struct service *service)
{
    const struct layout *layout = service->reading->layout;
    uint64_t chunk_bytes = layout->type->size;
    if (!multiply_all(&chunk_bytes, layout->chunk_shape, layout->rank))
        chunk_bytes = UINT64_MAX;
    service->cell_shape = layout->chunk_shape;
    service->most_chunks = MAX(MIN(PARCEL_DECODED_BYTES / MAX(chunk_bytes, 1), PARCEL_CHUNKS), 1);
    service->tile_is_chunk = layout->n_filters > 0 && chunk_bytes > PARCEL_BYTES / 2;
    if (service->tile_is_chunk && !layout->type->has_pointers) {
        size_t size = MAX(layout->type->size, service->reading->type->size);
        service->least_elements = MAX(chunk_bytes / MOST_PARTS_OF_CHUNK / size, 1);
    }
}

int read_served(const struct reading *reading)
{
    const h5c_datatype *stored = reading->layout->type;
    struct service service = {.reading = reading,
                              .most_elements =
                                  MAX(PARCEL_BYTES / MAX(stored->size, reading->type->size), 1),
                              .most_chunks = PARCEL_CHUNKS,
                              .least_elements = 1,
                              .too_many_elements = UINT64_MAX};
    if (stored->has_pointers)
        service.most_elements = MIN(service.most_elements, PARCEL_ELEMENTS_WITH_POINTERS);
    if (reading->layout->storage == H5C_CHUNKED)
        plan_for_chunks(&service);
    int rc = reading->selection->points ? add_points(&service) : add_tiles(&service);
    if (rc == H5C_OK) {
        service.n_parcels++;
        rc = send_round(&service);
    }
    for (size_t i = 0; i < PARCELS_PER_ROUND; i++)
        parcel_deinit(&service.parcels[i]);
    return rc;
}
