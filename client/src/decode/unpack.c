#include "client/src/decode/unpack.h"

#include <stdlib.h>

#include "client/src/base/error.h"

struct heap {
    char *bytes;
    size_t size, used;
    bool is_as_in_libhdf5;
    struct arena *arena;
    struct parser parser;
};

static int fail_malformed(void)
{
    return FAIL(H5C_ERR_PROTOCOL, "the daemon's values are malformed");
}

static char *take(struct heap *heap, uint64_t count, size_t size, size_t alignment)
{
    size_t start = roundup(heap->used, alignment);
    if (start > heap->size || count > (heap->size - start) / size)
        return NULL;
    heap->used = start + count * size;
    return heap->bytes + start;
}

static int link_string(struct heap *heap, uint64_t length, char *slot)
{
    if (heap->is_as_in_libhdf5 && length == 0)
        return H5C_OK;
    bool has_bytes = length > 0;
    length -= heap->is_as_in_libhdf5;
    const char *text = has_bytes ? take(heap, length + (length < UINT64_MAX), 1, 1) : "";
    if (!text || text[length] != '\0')
        return fail_malformed();
    memcpy(slot, &text, sizeof text);
    return H5C_OK;
}

static int link_reference(struct heap *heap, uint64_t length, char *slot)
{
    static const h5c_reference null_reference;
    const void *pointer = &null_reference;
    if (length > 0) {
        struct bytes encoded = {take(heap, length, 1, 1), length};
        h5c_reference *reference = arena_allocate(heap->arena, 1, sizeof *reference);
        int rc = !encoded.data ? H5C_ERR_PROTOCOL
                 : !reference
                     ? H5C_ERR_NO_MEMORY
                     : reference_parse(&heap->parser, encoded, heap->arena->zone, reference);
        if (rc)
            return PARSED(rc, "reference");
        pointer = reference;
    }
    memcpy(slot, &pointer, sizeof pointer);
    return H5C_OK;
}

static int link_elements(struct heap *heap, const h5c_datatype *type, char *elements, size_t count);

static int link_sequence(struct heap *heap, const h5c_datatype *base, uint64_t length, char *slot)
{
    char *items = length ? take(heap, length, base->size, HEAP_ALIGNMENT) : NULL;
    if (length && !items)
        return fail_malformed();
    memcpy(slot, &(h5c_sequence){length, items}, sizeof(h5c_sequence));
    return link_elements(heap, base, items, length);
}

static int link_element(struct heap *heap, const h5c_datatype *type, char *element)
{
    uint64_t length;
    memcpy(&length, element, sizeof length);
    int rc = H5C_OK;
    switch (type->type_class) {
    case H5C_CLASS_STRING:
        return link_string(heap, length, element);
    case H5C_CLASS_SEQUENCE:
        return link_sequence(heap, type->base, length, element);
    case H5C_CLASS_REFERENCE:
        return heap->is_as_in_libhdf5 ? H5C_OK : link_reference(heap, length, element);
    case H5C_CLASS_ARRAY:
        return link_elements(heap, type->base, element, type->size / type->base->size);
    default:
        for (size_t i = 0; rc == H5C_OK && i < type->n_members; i++)
            rc = link_elements(heap, type->members[i].type, element + type->members[i].offset, 1);
        return rc;
    }
}

static int link_elements(struct heap *heap, const h5c_datatype *type, char *elements, size_t count)
{
    int rc = H5C_OK;
    for (size_t i = 0; rc == H5C_OK && type->has_pointers && i < count; i++)
        rc = link_element(heap, type, elements + i * type->size);
    return rc;
}

static int unpack(const h5c_datatype *type, size_t count, struct bytes values, struct heap heap,
                  struct unpacked *unpacked)
{
    size_t size = count * type->size;
    *unpacked = (struct unpacked){.elements = values.data};
    if (values.size > 0 && (type->has_pointers ? values.size < size : values.size != size))
        return fail_malformed();
    if (values.size > 0 && !type->has_pointers)
        return H5C_OK;

    heap.size = values.size - MIN(size, values.size);
    unpacked->elements = unpacked->allocation = calloc(MAX(size, 1), 1);
    if (heap.size > 0)
        heap.bytes = arena_copy(heap.arena, values.data + size, heap.size);
    if (!unpacked->allocation || (heap.size > 0 && !heap.bytes))
        return FAIL_NO_MEMORY();
    if (values.size > 0)
        memcpy(unpacked->allocation, values.data, size);
    int rc = link_elements(&heap, type, unpacked->allocation, count);
    parser_deinit(&heap.parser);
    return rc;
}

int unpack_values(const h5c_datatype *type, size_t count, struct bytes values, struct arena *arena,
                  struct unpacked *unpacked)
{
    return unpack(type, count, values, (struct heap){.arena = arena}, unpacked);
}

int unpack_as_in_libhdf5(const h5c_datatype *type, size_t count, struct bytes values,
                         struct arena *arena, struct unpacked *unpacked)
{
    return unpack(type, count, values, (struct heap){.is_as_in_libhdf5 = true, .arena = arena},
                  unpacked);
}
