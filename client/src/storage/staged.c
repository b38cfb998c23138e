/* Reads for which the library fetches the stored bytes, but libhdf5 may have to convert them. The
 * rows are packed into a staging buffer, and converted one bufferful at a time. */
#include "client/src/storage/fetch.h"

#include <stdlib.h>

#define STAGE_BYTES (256 * KIB)
#define STAGE_ROWS 1024
#define STAGE_ELEMENTS_WITH_POINTERS 256

struct staging {
    struct reading reading;
    bool is_direct;
    size_t stored_size;
    stage_fetcher *fetch;
    void *context;

    size_t n_rows, n_elements, most_elements;
    struct row rows[STAGE_ROWS];
    char packed[];
};

static int deliver_stage(struct origin *origin, void *context)
{
    const struct staging *staging = context;
    int rc = H5C_OK;
    uint64_t from = 0;
    for (const struct row *row = staging->rows;
         rc == H5C_OK && row < staging->rows + staging->n_rows; from += row++->count)
        rc = deliver_row(&(struct row){from, 1, row->to, row->to_step, row->count}, origin);
    return rc;
}

static int take_converted(struct query *query, int status, struct bytes body)
{
    struct staging *staging = query->context;
    if (status == H5C_ERR_LIMIT && staging->n_elements > 1)
        return STATUS_TOO_HEAVY;
    return status ? status
                  : reading_take_values(&staging->reading, staging->n_elements, body, deliver_stage,
                                        staging);
}

static int have_converted(struct staging *staging)
{
    const struct reading *reading = &staging->reading;
    const h5c_datatype *type = reading->layout->type;
    struct query query = {
        .source = reading->source,
        .question = {.kind = QUESTION_CONVERT,
                     .name = reading->object->name,
                     .type = reading_served_type(reading),
                     .elements = {staging->packed, staging->n_elements * staging->stored_size}},
        .handler = take_converted,
        .context = staging};
    if (reading->layout->storage == H5C_COMPACT && !query.question.type)
        return reading_take_values(reading, staging->n_elements, query.question.elements,
                                   deliver_stage, staging);
    if (reading->layout->storage == H5C_COMPACT)
        query.question.from = datatype_number(type->number, type->big_endian);
    if (query.question.elements.size > REQUEST_MAX_BYTES - 2 * NAME_MAX_BYTES)
        return FAIL(H5C_ERR_LIMIT, "its elements are too large to be converted");
    reading_mark_served(reading);
    return answer_obtain(query, NULL);
}

static int flush(struct staging *staging)
{
    int rc = staging->fetch(staging->rows, staging->n_rows, staging->packed, staging->context);
    if (rc)
        return rc;
    struct origin origin = {.reading = &staging->reading, .memory = staging->packed};
    rc = staging->is_direct ? deliver_stage(&origin, staging) : STATUS_SERVE;
    if (rc == STATUS_SERVE)
        rc = have_converted(staging);
    staging->n_rows = staging->n_elements = 0;
    return rc;
}

static int stage_row(const struct row *whole, void *context)
{
    struct staging *staging = context;
    for (struct row rest = *whole; rest.count > 0;) {
        bool full = staging->n_rows == STAGE_ROWS || staging->n_elements == staging->most_elements;
        int rc = full ? flush(staging) : H5C_OK;
        if (rc)
            return rc;
        struct row *row = &staging->rows[staging->n_rows++];
        *row = rest;
        row->count = MIN(rest.count, staging->most_elements - staging->n_elements);
        staging->n_elements += row->count;
        rest.from += row->count * rest.from_step;
        rest.to += row->count * rest.to_step;
        rest.count -= row->count;
    }
    return H5C_OK;
}

static int read_in_stages(const struct reading *reading, size_t stored_size, size_t most_elements,
                          stage_fetcher *fetch, void *context)
{
    struct staging *staging = malloc(sizeof *staging + most_elements * stored_size);
    if (!staging)
        return FAIL_NO_MEMORY();
    *staging = (struct staging){.reading = *reading,
                                .stored_size = stored_size,
                                .fetch = fetch,
                                .context = context,
                                .most_elements = most_elements};
    int rc = reading_prepare_direct(&staging->reading);
    staging->is_direct = rc == H5C_OK;
    if (rc == H5C_OK || rc == STATUS_SERVE)
        rc = selection_visit_all(reading->selection, reading->layout->shape, stage_row, staging);
    if (rc == H5C_OK)
        rc = flush(staging);
    free(staging);
    return rc;
}

int read_staged(const struct reading *reading, size_t stored_size, stage_fetcher *fetch,
                void *context)
{
    size_t most_elements = MAX(STAGE_BYTES / stored_size, 1);
    if (reading->layout->type->has_pointers)
        most_elements = MIN(most_elements, STAGE_ELEMENTS_WITH_POINTERS);
    int rc;
    while ((rc = read_in_stages(reading, stored_size, most_elements, fetch, context)) ==
           STATUS_TOO_HEAVY)
        most_elements = MAX(most_elements / 16, 1);
    return rc;
}

static int fetch_compact(const struct row *rows, size_t n_rows, char *packed, void *context)
{
    const struct layout *layout = context;
    size_t size = layout->type->size;
    struct converter copier = converter_copying(size);
    for (const struct row *row = rows; row < rows + n_rows; packed += row++->count * size)
        converter_run(&copier, packed, size, layout->compact.data + row->from * size,
                      row->from_step * size, row->count);
    return H5C_OK;
}

int convert_elements(const struct reading *reading, const h5c_datatype *type, struct bytes values,
                     uint64_t count)
{
    struct layout layout = {
        .storage = H5C_COMPACT, .type = type, .rank = 1, .shape = &count, .compact = values};
    struct axis axis = {&(struct run){0, 1, count, 0, 1}, 1};
    struct selection all = {.rank = 1, .n_elements = count, .axes = &axis};
    struct reading converting = *reading;
    converting.layout = &layout;
    converting.selection = &all;
    converting.flags = 0;
    int rc = reading_prepare_direct(&converting);
    if (rc == H5C_OK)
        rc = read_unchunked(&converting);
    return rc == STATUS_SERVE ? read_compact_converted(&converting) : rc;
}

int read_compact_converted(const struct reading *reading)
{
    if (reading->layout->type->has_pointers)
        return FAIL(H5C_ERR_TYPE, "its type cannot be converted");
    return read_staged(reading, reading->layout->type->size, fetch_compact,
                       (void *)reading->layout);
}
