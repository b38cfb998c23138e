#include "proto/model/stored_form.h"

static int derive(const h5c_datatype **type, unsigned offset_size, msgpack_zone *zone);

static void *zone_copy(msgpack_zone *zone, const void *data, size_t size)
{
    void *copy = msgpack_zone_malloc(zone, size);
    return copy ? memcpy(copy, data, size) : NULL;
}

/* The members do not overlap, so no offset can become negative. */
static int move_members(h5c_datatype *compound, unsigned offset_size, msgpack_zone *zone)
{
    size_t n = compound->n_members, shift = 0; /* modulo 2^64 */
    h5c_member *members = zone_copy(zone, compound->members, n * sizeof *members);
    if (!members)
        return H5C_ERR_NO_MEMORY;
    qsort(members, n, sizeof *members, compare_member_offsets);
    compound->members = members;
    for (h5c_member *member = members; member < members + n; member++) {
        size_t size_in_memory = member->type->size;
        int rc = derive(&member->type, offset_size, zone);
        if (rc)
            return rc;
        member->offset += shift;
        shift += member->type->size - size_in_memory;
    }
    compound->size += shift;
    return H5C_OK;
}

/* Replaces `*type` by its stored form. Sizes at most double, so they cannot overflow. */
static int derive(const h5c_datatype **type, unsigned offset_size, msgpack_zone *zone)
{
    if (!(*type)->has_pointers)
        return H5C_OK;
    /* Versions of libhdf5 disagree on the size of a reference in a file with short addresses. */
    if ((*type)->type_class == H5C_CLASS_REFERENCE)
        return (*type)->is_region || offset_size != (*type)->size ? H5C_ERR_UNSUPPORTED : H5C_OK;
    h5c_datatype *stored = zone_copy(zone, *type, sizeof *stored);
    if (!stored)
        return H5C_ERR_NO_MEMORY;
    *type = stored;
    if (stored->type_class == H5C_CLASS_COMPOUND)
        return move_members(stored, offset_size, zone);
    if (stored->type_class == H5C_CLASS_ARRAY) {
        size_t n_items = stored->size / stored->base->size;
        int rc = derive(&stored->base, offset_size, zone);
        stored->size = n_items * stored->base->size;
        return rc;
    }
    stored->size = HEAP_ID_LENGTH_BYTES + offset_size + HEAP_ID_INDEX_BYTES;
    /* Nested sequences can expand without bound, and only a worker has a memory limit. */
    return stored->base && stored->base->has_pointers ? H5C_ERR_UNSUPPORTED : H5C_OK;
}

static bool is_usual_size(unsigned size)
{
    return size == 2 || size == 4 || size == 8;
}

int stored_form_derive(struct stored_form *form, const h5c_datatype *type, msgpack_zone *zone)
{
    if (!type->has_pointers || !is_usual_size(form->offset_size) ||
        !is_usual_size(form->length_size) || form->base > form->end)
        return H5C_ERR_UNSUPPORTED;
    form->type = type;
    return derive(&form->type, form->offset_size, zone);
}

void stored_form_encode(struct buffer *out, const struct stored_form *form)
{
    const uint64_t numbers[] = {form->offset_size, form->length_size, form->base, form->end};
    encode_uints(out, numbers, LENGTH(numbers));
}

const struct stored_form *stored_form_decode(struct cursor *in, const h5c_datatype *type,
                                             msgpack_zone *zone)
{
    struct cursor fields = decode_array(in);
    struct stored_form *form = cursor_allocate(in, zone, 1, sizeof *form);
    if (!form)
        return NULL;
    form->offset_size = (unsigned)decode_uint(&fields, UINT8_MAX);
    form->length_size = (unsigned)decode_uint(&fields, UINT8_MAX);
    form->base = decode_uint(&fields, INT64_MAX);
    form->end = decode_uint(&fields, INT64_MAX);
    int rc = cursor_ok(in) ? stored_form_derive(form, type, zone) : H5C_ERR_PROTOCOL;
    if (rc == H5C_ERR_NO_MEMORY)
        cursor_require_memory(in, NULL);
    return rc ? NULL : form;
}
