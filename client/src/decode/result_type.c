#include "client/src/decode/result_type.h"

#include "client/src/base/error.h"
#include "client/src/decode/converter.h"

static const char *copy_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

static const h5c_datatype *derive(const h5c_datatype *stored, unsigned flags, struct arena *arena);

static bool derive_member(h5c_member *member, const h5c_member *stored, unsigned flags,
                          struct arena *arena)
{
    *member = *stored;
    member->name = copy_text(arena, stored->name);
    member->type = stored->type ? derive(stored->type, flags, arena) : NULL;
    return member->name && (member->type || !stored->type);
}

/* Copies a type, with the byte order and padding that `flags` ask for. NULL if memory ran out. */
static const h5c_datatype *derive(const h5c_datatype *stored, unsigned flags, struct arena *arena)
{
    bool big_endian = flags & H5C_STORED_ORDER ? stored->big_endian : HOST_BIG_ENDIAN;
    if (stored->type_class <= H5C_CLASS_FLOAT)
        return datatype_number(stored->number, big_endian);
    h5c_datatype *type = arena_copy(arena, stored, sizeof *stored);
    if (!type)
        return NULL;
    type->big_endian = type->number && big_endian;
    if (type->type_class == H5C_CLASS_FIXED_STRING && flags & H5C_ZERO_PADDED)
        type->padding = H5C_NUL_PADDED;
    if ((type->tag && !(type->tag = copy_text(arena, type->tag))) ||
        (type->base && !(type->base = derive(type->base, flags, arena))) ||
        (type->shape &&
         !(type->shape = arena_copy(arena, type->shape, (size_t)type->rank * sizeof(uint64_t)))))
        return NULL;
    if (!type->members)
        return type;
    h5c_member *members = arena_allocate(arena, type->n_members, sizeof *members);
    type->members = members;
    for (size_t i = 0; members && i < type->n_members; i++)
        if (!derive_member(&members[i], &stored->members[i], flags, arena))
            return NULL;
    return members ? type : NULL;
}

static size_t alignment_of(const h5c_datatype *type)
{
    if (type->number)
        return type->size;
    if (type->type_class >= H5C_CLASS_STRING)
        return _Alignof(void *);
    size_t alignment = type->base ? alignment_of(type->base) : 1;
    for (size_t i = 0; i < type->n_members; i++) {
        size_t needed = alignment_of(type->members[i].type);
        alignment = MAX(alignment, needed);
    }
    return alignment;
}

static int pick_fields(const h5c_request *request, const h5c_datatype *stored, struct arena *arena,
                       const h5c_datatype **result)
{
    if (stored->type_class != H5C_CLASS_COMPOUND)
        return FAIL(H5C_ERR_TYPE, "it has no fields: it holds %s", class_name(stored));
    h5c_datatype *type = arena_allocate(arena, 1, sizeof *type);
    h5c_member *members = arena_allocate(arena, request->n_fields, sizeof *members);
    if (!type || !members)
        return FAIL_NO_MEMORY();
    *type = (h5c_datatype){.type_class = H5C_CLASS_COMPOUND, .members = members};
    bool packed = request->flags & H5C_PACKED;
    for (size_t i = 0; i < request->n_fields; i++, type->n_members++) {
        const char *name = request->fields[i];
        const h5c_member *member = name ? find_member(stored, name, i) : NULL;
        if (!member)
            return FAIL(H5C_ERR_TYPE, "it has no field \"%s\"", name ? name : "");
        if (!derive_member(&members[i], member, request->flags, arena))
            return FAIL_NO_MEMORY();
        size_t alignment = packed ? 1 : alignment_of(members[i].type);
        members[i].offset = roundup(type->size, alignment);
        type->size = members[i].offset + members[i].type->size;
        type->has_pointers |= members[i].type->has_pointers;
    }
    size_t alignment = packed ? 1 : alignment_of(type);
    type->size = roundup(type->size, alignment);
    *result = type;
    return H5C_OK;
}

int result_type_choose(const h5c_request *request, const h5c_datatype *stored, struct arena *arena,
                       const h5c_datatype **result)
{
    if (request->n_fields > 0)
        return pick_fields(request, stored, arena, result);
    if (request->type && !stored->number)
        return FAIL(H5C_ERR_TYPE, "it holds %s, which cannot be converted to numbers",
                    class_name(stored));
    *result = request->type ? datatype_number(request->type, HOST_BIG_ENDIAN)
                            : derive(stored, request->flags, arena);
    return *result ? H5C_OK : FAIL_NO_MEMORY();
}
