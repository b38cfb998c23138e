#include "client/src/meta/global_heap.h"

#include "client/src/decode/collection.h"
#include "client/src/meta/answers.h"

/* libhdf5 grows no collection past this size. A larger collection holds one large object. */
#define SMALL_COLLECTION_BYTES (64 * KIB)

struct cached_collection {
    struct node node;
    struct part_key key; /* its number is the offset in the file */
    struct collection collection;
    char bytes[]; /* only for a small collection */
};

static bool is_small(const struct collection *collection)
{
    return collection->size <= SMALL_COLLECTION_BYTES;
}

static void destroy_collection(struct node *node)
{
    struct cached_collection *cached = CONTAINER_OF(node, struct cached_collection, node);
    collection_deinit(&cached->collection);
    free(cached);
}

static int read_to_keep(struct source *source, char *buffer, size_t size, uint64_t offset)
{
    if (size > 0 && file_is_settled(source->file))
        flush_mapped_writes(source->descriptor->fd, offset, size);
    return source_read(source, buffer, size, offset);
}

static int scan_small(struct source *source, struct cached_collection *cached, const char *start)
{
    struct collection *collection = &cached->collection;
    memcpy(cached->bytes, start, COLLECTION_MIN_BYTES);
    int rc = read_to_keep(source, cached->bytes + COLLECTION_MIN_BYTES,
                          collection->size - COLLECTION_MIN_BYTES,
                          cached->key.number + COLLECTION_MIN_BYTES);
    struct bytes rest = {cached->bytes + collection->scanned,
                         collection->size - collection->scanned};
    return rc ? rc : collection_scan(collection, rest);
}

/* `window` holds the collection's first bytes, and is reused for the later headers. */
static int scan_large(struct source *source, struct cached_collection *cached, char *window)
{
    struct collection *collection = &cached->collection;
    int rc =
        collection_scan(collection, (struct bytes){window + collection->scanned,
                                                   COLLECTION_MIN_BYTES - collection->scanned});
    while (rc == H5C_OK && collection->scanned < collection->size) {
        size_t size = MIN(collection->size - collection->scanned, COLLECTION_MIN_BYTES);
        rc = read_to_keep(source, window, size, cached->key.number + collection->scanned);
        if (rc == H5C_OK)
            rc = collection_scan(collection, (struct bytes){window, size});
    }
    return rc;
}

static int load(const struct global_heap *heap, struct part_key key, struct node **node)
{
    struct source *source = heap->source;
    char window[COLLECTION_MIN_BYTES];
    uint64_t room = heap->form->end - key.number;
    struct collection collection;
    int rc = room < sizeof window ? STATUS_SERVE
                                  : read_to_keep(source, window, sizeof window, key.number);
    if (rc == H5C_OK)
        rc = collection_init(&collection, heap->form->length_size,
                             (struct bytes){window, sizeof window}, room);
    if (rc)
        return rc;

    size_t size = sizeof(struct cached_collection) + (is_small(&collection) ? collection.size : 0);
    struct cached_collection *cached = malloc(size);
    if (!cached)
        return FAIL_NO_MEMORY();
    cached->key = key;
    cached->collection = collection;
    rc = is_small(&collection) ? scan_small(source, cached, window)
                               : scan_large(source, cached, window);
    if (rc) {
        destroy_collection(&cached->node);
        return rc;
    }
    size += cached->collection.objects.capacity * sizeof(struct heap_object);
    node_init(&cached->node, size, destroy_collection);
    *node = cache_add(&source->client->buffers, &source->file->node, &cached->node,
                      KEY_BYTES(cached->key));
    return H5C_OK;
}

static int turn_to(struct global_heap *heap, uint64_t address)
{
    if (address > heap->form->end - heap->form->base)
        return STATUS_SERVE;
    struct part_key key = {PART_DECODED_CHUNK, heap->form->base + address};
    if (heap->current && heap->current->key.number == key.number)
        return H5C_OK;
    global_heap_deinit(heap);
    struct node *node = cache_find(&heap->source->file->node, KEY_BYTES(key));
    int rc = node ? H5C_OK : load(heap, key, &node);
    heap->current = (struct cached_collection *)node;
    return rc;
}

int global_heap_fetch(struct global_heap *heap, const char *id, size_t item_size,
                      struct arena *arena, h5c_sequence *object)
{
    unsigned offset_size = heap->form->offset_size;
    uint64_t length = little_endian_at(id, HEAP_ID_LENGTH_BYTES), size = length * item_size;
    uint64_t address = little_endian_at(id + HEAP_ID_LENGTH_BYTES, offset_size);
    uint64_t index = little_endian_at(id + HEAP_ID_LENGTH_BYTES + offset_size, HEAP_ID_INDEX_BYTES);
    *object = (h5c_sequence){0};
    if (address == 0)
        return H5C_OK;
    int rc = turn_to(heap, address);
    if (rc)
        return rc;
    const struct cached_collection *cached = heap->current;
    uint32_t offset = collection_find(&cached->collection, index, size);
    if (offset == 0 || size == 0)
        return offset ? H5C_OK : STATUS_SERVE;

    char *copy = arena_allocate(arena, size + 1, 1);
    if (!copy)
        return FAIL_NO_MEMORY();
    copy[size] = '\0';
    *object = (h5c_sequence){length, copy};
    if (!is_small(&cached->collection))
        return source_read(heap->source, copy, size, cached->key.number + offset);
    memcpy(copy, cached->bytes + offset, size);
    return H5C_OK;
}

void global_heap_deinit(struct global_heap *heap)
{
    node_unref((struct node *)heap->current);
    heap->current = NULL;
}
