/* Direct reads of strings, sequences and references. The dataset is read like any other, with the
 * stored form as its element type, and the converter follows each pointer that it meets. */
#include "client/src/decode/collection.h"
#include "client/src/decode/filters.h"
#include "client/src/meta/global_heap.h"
#include "client/src/storage/fetch.h"
#include "proto/model/address_name.h"

struct pointer_reader {
    struct follower follower;
    const struct reading *reading;
    struct global_heap heap;
};

struct named_reference {
    h5c_reference reference;
    char name[ADDRESS_NAME_BYTES];
};

static int follow_reference(const struct reading *reading, uint64_t address, union pointer *pointer)
{
    static const h5c_reference null_reference;
    if (reading->flags & TOOLS_AS_IN_LIBHDF5) {
        memcpy(pointer, &address, sizeof address);
        return H5C_OK;
    }
    if (!reading_gives_addresses(reading))
        return STATUS_SERVE; /* only libhdf5 can find paths */
    pointer->reference = &null_reference;
    if (address == 0)
        return H5C_OK;
    struct named_reference *named = arena_allocate(reading->arena, 1, sizeof *named);
    if (!named)
        return FAIL_NO_MEMORY();
    address_name_format(named->name, address_version(&reading->source->file->stamp), address);
    named->reference = (h5c_reference){.path = named->name};
    pointer->reference = &named->reference;
    return H5C_OK;
}

static int follow(struct follower *follower, const h5c_datatype *type, const char *stored,
                  union pointer *pointer)
{
    struct pointer_reader *reader = CONTAINER_OF(follower, struct pointer_reader, follower);
    if (type->type_class == H5C_CLASS_REFERENCE)
        return follow_reference(reader->reading, little_endian_at(stored, sizeof(uint64_t)),
                                pointer);
    h5c_sequence object;
    int rc = global_heap_fetch(&reader->heap, stored, type->base ? type->base->size : 1,
                               reader->reading->arena, &object);
    bool is_null =
        reader->reading->flags & TOOLS_AS_IN_LIBHDF5 &&
        little_endian_at(stored + HEAP_ID_LENGTH_BYTES, reader->heap.form->offset_size) == 0;
    if (type->type_class == H5C_CLASS_STRING)
        pointer->string = object.items || is_null ? object.items : "";
    else
        pointer->sequence = object;
    return rc;
}

int read_with_pointers(const struct reading *whole)
{
    if (whole->flags & H5C_SERVED || filters_first_unknown(whole->layout))
        return STATUS_SERVE;
    struct layout layout = layout_as_stored(whole->layout);
    struct reading reading = *whole;
    reading.layout = &layout;
    struct pointer_reader reader = {
        {follow}, &reading, {.source = whole->source, .form = whole->layout->stored}};
    int rc = converter_init(&reading.converter, layout.type, reading.type, reading.arena,
                            &reader.follower);
    if (rc == H5C_OK)
        rc = layout.storage == H5C_CHUNKED ? read_chunked(&reading) : read_unchunked(&reading);
    global_heap_deinit(&reader.heap);
    return rc;
}
