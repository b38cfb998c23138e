#include "client/src/storage/fetch.h"

#include "client/src/meta/chunk_index.h"

/* The connector leaves a read to libhdf5 if that would fail it, or convert it otherwise. */
static bool is_as_in_libhdf5(const struct reading *reading)
{
    const struct layout *layout = reading->layout;
    bool (*has_filter)(unsigned) = reading->source->client->program_has_filter;
    for (size_t i = 0; has_filter && i < layout->n_filters; i++)
        if (!has_filter((unsigned)layout->filters[i].id))
            return false;
    return layout->type->number == reading->type->number;
}

int reading_run(struct reading *reading)
{
    h5c_storage storage = reading->layout->storage;
    if (reading->flags & TOOLS_AS_IN_LIBHDF5 && !is_as_in_libhdf5(reading))
        return STATUS_SERVE;
    if (storage == H5C_VIRTUAL)
        return read_virtual(reading);
    if (storage == H5C_EXTERNAL)
        return read_external(reading);
    if (reading->object->attribute)
        reading->flags &= ~(unsigned)H5C_SERVED; /* libhdf5 has read it already */
    int rc = reading_prepare_direct(reading);
    if (rc == H5C_OK)
        rc = storage == H5C_CHUNKED ? read_chunked(reading) : read_unchunked(reading);
    else if (rc == STATUS_SERVE && reading->layout->stored)
        rc = read_with_pointers(reading);
    if (rc != STATUS_SERVE)
        return rc;
    if (reading->flags & TOOLS_AS_IN_LIBHDF5)
        return STATUS_SERVE;
    reading_mark_served(reading);
    if (reading->object->attribute)
        return read_compact_converted(reading);
    rc = check_edge_chunks(reading);
    if (rc == H5C_OK && (rc = read_served_chunks(reading)) == STATUS_SERVE)
        rc = read_served(reading);
    if (rc || !reading->object->chunks_may_move)
        return rc;
    rc = source_need_descriptor(reading->source);
    return rc ? rc : chunks_confirm(reading->source, reading->object, NULL, 0);
}
