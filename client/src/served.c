/*
 * Served reads. A selection is cut along the chunk grid into tiles, so that no chunk is decoded
 * twice, and the tiles' blocks are packed into questions of bounded cost.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "client/src/chunk_walk.h"
#include "client/src/reading.h"

#define PARCEL_BYTES (4 * MIB)
#define PARCEL_CHUNKS 1000
#define PARCEL_DECODED_BYTES (16 * MIB)
#define PARCEL_QUESTION_BYTES (256 * KIB)
/* Enough to keep several workers busy, and few enough not to crowd out other readers. */
#define PARCELS_PER_ROUND 4
/* Nobody knows beforehand how much these point to. */
#define PARCEL_ELEMENTS_WITH_POINTERS 16384

/* One question. A block is a run for each axis; a point is one run, of which only `to` counts. */
struct parcel {
    struct writer selections, runs;
    uint64_t n_selections, n_elements, n_chunks;
};

struct service {
    const struct reading *reading;
    uint64_t most_elements, most_chunks;
    const uint64_t *cell_shape; /* the chunk's; NULL if there are none */
    bool may_cut_chunks;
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
    const struct reading *reading = query->subject;
    struct parcel *parcel = query->results;
    if (status == H5C_ERR_LIMIT && parcel->n_elements > 1)
        return STATUS_TOO_HEAVY;
    if (status)
        return status;
    return reading_take_values(reading, parcel->n_elements, body,
                               reading->selection->points ? deliver_points : deliver_blocks,
                               parcel);
}

static int send_parcels(struct service *service)
{
    const struct reading *reading = service->reading;
    struct query queries[PARCELS_PER_ROUND];
    for (size_t i = 0; i < service->n_parcels; i++) {
        struct parcel *parcel = &service->parcels[i];
        if (parcel->selections.failed || parcel->runs.failed)
            return FAIL_NO_MEMORY();
        queries[i] = (struct query){.source = reading->source,
                                    .question = {.kind = QUESTION_READ,
                                                 .name = reading->object->name,
                                                 .type = reading_served_type(reading),
                                                 .points = reading->selection->points,
                                                 .n_selections = parcel->n_selections,
                                                 .selections = writer_bytes(&parcel->selections)},
                                    .subject = (void *)reading,
                                    .results = parcel};
    }
    int rc = ask_all(reading->source->client, queries, service->n_parcels, take_parcel);
    for (; service->n_parcels > 0; service->n_parcels--) {
        struct parcel *parcel = &service->parcels[service->n_parcels - 1];
        parcel->selections.size = parcel->runs.size = 0;
        parcel->n_selections = parcel->n_elements = parcel->n_chunks = 0;
    }
    return rc;
}

/* Counts a selection into a parcel that has room for it. */
static int make_room(struct service *service, uint64_t n_elements, uint64_t n_chunks,
                     struct parcel **result)
{
    struct parcel *parcel = &service->parcels[service->n_parcels];
    if (parcel->n_selections > 0 && (parcel->n_elements + n_elements > service->most_elements ||
                                     parcel->n_chunks + n_chunks > service->most_chunks ||
                                     parcel->selections.size > PARCEL_QUESTION_BYTES)) {
        int rc = ++service->n_parcels == PARCELS_PER_ROUND ? send_parcels(service) : H5C_OK;
        if (rc)
            return rc;
        parcel = &service->parcels[service->n_parcels];
    }
    parcel->n_selections++;
    parcel->n_elements += n_elements;
    parcel->n_chunks += n_chunks;
    *result = parcel;
    return H5C_OK;
}

static void append_number(struct parcel *parcel, uint64_t number)
{
    number = htole64(number);
    writer_append(&parcel->selections, &number, sizeof number);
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
    writer_append(&parcel->runs, &run, sizeof run);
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
    uint64_t n_elements = 1, n_chunks = service->cell_shape != NULL;
    for (int axis = 0; axis < rank; axis++) {
        n_elements *= runs[axis].count;
        if (service->cell_shape)
            n_chunks *= MIN(runs[axis].count, run_last(&runs[axis]) / service->cell_shape[axis] -
                                                  runs[axis].start / service->cell_shape[axis] + 1);
    }
    struct parcel *parcel;
    int rc = make_room(service, n_elements, n_chunks, &parcel);
    for (int axis = 0; rc == H5C_OK && axis < rank; axis++) {
        append_number(parcel, runs[axis].start);
        append_number(parcel, runs[axis].step);
        append_number(parcel, runs[axis].count);
        writer_append(&parcel->runs, &runs[axis], sizeof runs[axis]);
    }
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
    const uint64_t *unit = service->may_cut_chunks ? NULL : service->cell_shape;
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
        rc = add_blocks(service, &tile, 0, runs);
    } while (rc == H5C_OK && grid_walk_next(&tile));
    return rc;
}

static int serve(const struct reading *reading, uint64_t most_elements, bool may_cut_chunks)
{
    const struct layout *layout = reading->layout;
    struct service service = {.reading = reading,
                              .most_elements = most_elements,
                              .may_cut_chunks = may_cut_chunks,
                              .most_chunks = PARCEL_CHUNKS};
    if (layout->storage == H5C_CHUNKED) {
        uint64_t chunk_bytes = layout->type->size;
        service.cell_shape = layout->chunk_shape;
        if (!multiply_all(&chunk_bytes, layout->chunk_shape, layout->rank))
            chunk_bytes = UINT64_MAX;
        service.most_chunks =
            MAX(MIN(PARCEL_DECODED_BYTES / MAX(chunk_bytes, 1), PARCEL_CHUNKS), 1);
    }
    int rc = reading->selection->points ? add_points(&service) : add_tiles(&service);
    if (rc == H5C_OK) {
        service.n_parcels++;
        rc = send_parcels(&service);
    }
    for (size_t i = 0; i < PARCELS_PER_ROUND; i++) {
        writer_deinit(&service.parcels[i].selections);
        writer_deinit(&service.parcels[i].runs);
    }
    return rc;
}

int read_served(const struct reading *reading)
{
    const h5c_datatype *stored = reading->layout->type;
    uint64_t most_elements = MAX(PARCEL_BYTES / MAX(stored->size, reading->type->size), 1);
    if (stored->has_pointers)
        most_elements = MIN(most_elements, PARCEL_ELEMENTS_WITH_POINTERS);
    int rc = serve(reading, most_elements, false);
    most_elements = MIN(most_elements, reading->selection->n_elements);
    while (rc == STATUS_TOO_HEAVY) {
        most_elements = MAX(most_elements / 16, 1);
        rc = serve(reading, most_elements, true);
    }
    return rc;
}
