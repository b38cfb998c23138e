#include "client/src/storage/reading.h"

#include <stdlib.h>
#include <string.h>

#include "client/src/base/parallel.h"
#include "client/src/decode/filters.h"
#include "client/src/decode/unpack.h"
#include "h5ctools.h"
#include "proto/rpc/question.h"

void reading_aim(struct reading *reading, const struct place *place)
{
    reading->source = place->source;
    reading->object = place->object;
    reading->layout = place->layout;
    reading->source_lengths = place->source_lengths;
}

int reading_prepare_direct(struct reading *reading)
{
    const struct layout *layout = reading->layout;
    if (reading->flags & H5C_SERVED || layout->served_because || filters_first_unknown(layout))
        return STATUS_SERVE;
    return converter_init(&reading->converter, layout->type, reading->type, reading->arena, NULL);
}

/* The first reason that applies. */
static enum reader_counter reason_to_serve(const struct reading *reading)
{
    const struct layout *layout = reading->layout;
    if (reading->flags & H5C_SERVED)
        return SERVED_FOR_REQUEST;
    if (filters_first_unknown(layout))
        return SERVED_FOR_FILTER;
    if (layout->served_because && strcmp(layout->served_because, SERVED_FOR_ODD_NUMBERS) == 0)
        return SERVED_FOR_NUMBERS;
    if (layout->served_because && reading->source->multi_file != SINGLE_FILE)
        return SERVED_FOR_PARTS;
    if (layout->served_because && reading->source->file->state == FILE_GROWING)
        return SERVED_FOR_WRITER;
    if (layout->type->has_pointers)
        return SERVED_FOR_POINTERS;
    bool converts = reading->type->number != layout->type->number;
    return converts && !layout->served_because ? SERVED_FOR_CONVERSION : SERVED_FOR_STORAGE;
}

void reading_mark_served(const struct reading *reading)
{
    *reading->served_for = reason_to_serve(reading);
}

/* Address names need a reliable stamp, and are valid only in the file that the program named. */
bool reading_gives_addresses(const struct reading *reading)
{
    const struct source *source = reading->source;
    return reading->flags & H5C_REFS_BY_ADDRESS && !source_is_dependency(source) &&
           file_is_settled(source->file) && !(source->file->stamp.mount & INVENTED_MOUNT);
}

const h5c_datatype *reading_served_type(const struct reading *reading)
{
    const h5c_datatype *stored = reading->layout->type, *wanted = reading->type;
    bool is_as_stored = stored->number == wanted->number && !reading->type_was_named;
    if (!stored->number || !wanted->number || is_as_stored)
        return NULL;
    return datatype_number(wanted->number, wanted->big_endian);
}

int reading_take_values(const struct reading *reading, size_t count, struct bytes values,
                        values_handler *deliver, void *context)
{
    const h5c_datatype *sent = reading_served_type(reading) ? reading->type : reading->layout->type;
    struct reading receiving = *reading;
    struct unpacked unpacked = {0};
    int rc = values.size
                 ? converter_init(&receiving.converter, sent, reading->type, reading->arena, NULL)
                 : FAIL(H5C_ERR_PROTOCOL, "the daemon sent no elements");
    if (rc == H5C_OK)
        rc = unpack_values(sent, count, values, reading->arena, &unpacked);
    if (rc == H5C_OK)
        rc = deliver(&(struct origin){.reading = &receiving, .memory = unpacked.elements}, context);
    free(unpacked.allocation);
    if (rc == STATUS_SERVE)
        return FAIL(H5C_ERR_TYPE, "its fields have other number types, and cannot be converted "
                                  "exactly");
    return rc;
}

/* Unwritten pointers are zeros in the stored form, but must be converted: a string becomes "". */
static int deliver_nulls(const struct converter *converter, char *to, size_t to_step, size_t count)
{
    char *zeros = calloc(1, converter->from_size);
    int rc = zeros ? converter_run(converter, to, to_step, zeros, 0, count) : FAIL_NO_MEMORY();
    free(zeros);
    return rc;
}

static int deliver_fill_string(const struct reading *reading, char *to, size_t to_step,
                               size_t count)
{
    if (!(reading->flags & TOOLS_FILL_STRINGS) || reading->type->type_class != H5C_CLASS_STRING ||
        reading->layout->never_fills)
        return STATUS_SERVE;
    struct unpacked fill;
    int rc = unpack_values(reading->type, 1, reading->layout->fill, reading->arena, &fill);
    for (size_t i = 0; rc == H5C_OK && i < count; i++)
        memcpy(to + i * to_step, fill.elements, reading->type->size);
    free(fill.allocation);
    return rc;
}

static int deliver_fill(const struct reading *reading, char *to, size_t to_step, size_t count)
{
    struct bytes fill = reading->layout->fill;
    size_t size = reading->converter.to_size;
    if (reading->flags & TOOLS_ONLY_WRITTEN)
        return STATUS_SERVE;
    if (reading->layout->never_fills && reading->source->depth > 0 &&
        source_is_held(reading->source))
        return FAIL_IN_DOUBT("it may leave the buffer as it is where the source has nothing");
    if (reading->converter.follower)
        return fill.size > 0 ? deliver_fill_string(reading, to, to_step, count)
                             : deliver_nulls(&reading->converter, to, to_step, count);
    if (fill.size > 0 && !reading->layout->never_fills)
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
        return converter_run(converter, to, to_step, origin->memory + (from - origin->offset),
                             from_step, row->count);
    return deliver_fill(origin->reading, to, to_step, row->count);
}

unsigned reading_width(const struct reading *reading, uint64_t work)
{
    if (reading->converter.follower)
        return 1;
    /* A file that has just changed is read twice and compared, so the order must not vary. */
    return reading->source->within_tick ? 1 : parallel_width(reading->source->client, work);
}
