#include "client/src/reading.h"

#include <string.h>

#include "client/src/filters.h"
#include "client/src/parallel.h"

bool reading_prepare_direct(struct reading *reading)
{
    const struct layout *layout = &reading->object->layout;
    return !layout->served_because && !filters_first_unknown(layout) &&
           converter_init(&reading->converter, layout->type, reading->type);
}

int reading_run(struct reading *reading, bool *served)
{
    if (!*served && reading_prepare_direct(reading)) {
        int rc = reading->object->layout.storage == H5C_CHUNKED ? read_chunked(reading)
                                                                : read_unchunked(reading);
        if (rc != STATUS_SERVE)
            return rc;
    }
    *served = true;
    return read_served(reading);
}

static int deliver_fill(const struct reading *reading, char *to, size_t to_step, size_t count)
{
    struct bytes fill = reading->object->layout.fill;
    size_t size = reading->converter.to_size;
    if (fill.size > 0)
        return converter_run(&reading->converter, to, to_step, fill.data, 0, count);
    if (to_step == size)
        memset(to, 0, count * size);
    else
        for (size_t i = 0; i < count; i++)
            memset(to + i * to_step, 0, size);
    return H5C_OK;
}

int deliver_row(const struct row *row, void *context)
{
    const struct origin *origin = context;
    const struct converter *converter = &origin->reading->converter;
    char *to = origin->reading->out + row->to * converter->to_size;
    size_t to_step = row->to_step * converter->to_size;
    uint64_t from = row->from * converter->from_size;
    uint64_t from_step = row->from_step * converter->from_size;
    if (origin->gather)
        return gather_add(origin->gather, (struct piece){origin->offset + from, from_step, to,
                                                         to_step, row->count, converter});
    if (origin->memory)
        return converter_run(converter, to, to_step, origin->memory + from, from_step, row->count);
    return deliver_fill(origin->reading, to, to_step, row->count);
}

unsigned reading_width(const struct reading *reading, uint64_t work)
{
    /* Two passes only have the same witness if they read the same pieces. */
    return reading->source->within_tick ? 1 : parallel_width(reading->source->client, work);
}
