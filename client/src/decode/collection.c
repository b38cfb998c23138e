#include "client/src/decode/collection.h"

#include "client/src/base/error.h"

#define SIGNATURE_AND_VERSION "GCOL\1"
#define ALIGNMENT 8
/* Both kinds of header have a size after 8 bytes, and are padded to the alignment. */
#define SIZE_AT 8
#define HEADER_BYTES 16
#define INDEX_BYTES 2
#define FREE_SPACE_INDEX 0

int collection_init(struct collection *collection, unsigned length_size, struct bytes start,
                    uint64_t room)
{
    *collection = (struct collection){.length_size = length_size};
    if (start.size < HEADER_BYTES ||
        memcmp(start.data, SIGNATURE_AND_VERSION, strlen(SIGNATURE_AND_VERSION)) != 0)
        return STATUS_SERVE;
    uint64_t size = little_endian_at(start.data + SIZE_AT, length_size);
    if (size < COLLECTION_MIN_BYTES || size > MIN(room, UINT32_MAX) || size % ALIGNMENT != 0)
        return STATUS_SERVE;
    collection->size = (uint32_t)size;
    collection->scanned = HEADER_BYTES;
    return H5C_OK;
}

static int take_object(struct collection *collection, const char *header)
{
    size_t index = little_endian_at(header, INDEX_BYTES);
    uint64_t size = little_endian_at(header + SIZE_AT, collection->length_size);
    uint32_t left = collection->size - collection->scanned;
    /* The free-space object is always last, and its size includes its header. */
    if (index == FREE_SPACE_INDEX) {
        collection->scanned = collection->size;
        return size == left ? H5C_OK : STATUS_SERVE;
    }
    while (collection->objects.count <= index && !collection->objects.failed)
        vector_push(&collection->objects, (struct heap_object){0});
    if (collection->objects.failed)
        return FAIL_NO_MEMORY();
    struct heap_object *object = &collection->objects.items[index];
    if (size > left - HEADER_BYTES || object->offset != 0)
        return STATUS_SERVE;
    *object = (struct heap_object){collection->scanned + HEADER_BYTES, (uint32_t)size};
    collection->scanned = object->offset + (uint32_t)roundup(size, ALIGNMENT);
    return H5C_OK;
}

int collection_scan(struct collection *collection, struct bytes window)
{
    for (uint32_t first = collection->scanned;
         collection->size - collection->scanned >= HEADER_BYTES;) {
        size_t at = collection->scanned - first;
        if (at + HEADER_BYTES > window.size)
            return H5C_OK;
        int rc = take_object(collection, window.data + at);
        if (rc)
            return rc;
    }
    collection->scanned = collection->size; /* free space that is too small for a header */
    return H5C_OK;
}

void collection_deinit(struct collection *collection)
{
    vector_deinit(&collection->objects);
}

uint32_t collection_find(const struct collection *collection, uint64_t index, uint64_t size)
{
    if (index >= collection->objects.count || collection->objects.items[index].size != size)
        return 0;
    return collection->objects.items[index].offset;
}
