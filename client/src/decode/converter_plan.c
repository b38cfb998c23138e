/* Works out what a conversion between two types takes. */
#include "client/src/base/error.h"
#include "client/src/decode/converter.h"

const char *class_name(const h5c_datatype *type)
{
    static const char *const names[] = {
        [H5C_CLASS_INTEGER] = "integers",
        [H5C_CLASS_FLOAT] = "floats",
        [H5C_CLASS_BITFIELD] = "bitfields",
        [H5C_CLASS_ENUM] = "enums",
        [H5C_CLASS_COMPLEX] = "complex numbers",
        [H5C_CLASS_OPAQUE] = "opaque values",
        [H5C_CLASS_FIXED_STRING] = "fixed strings",
        [H5C_CLASS_COMPOUND] = "compounds",
        [H5C_CLASS_ARRAY] = "arrays",
        [H5C_CLASS_STRING] = "variable strings",
        [H5C_CLASS_SEQUENCE] = "sequences",
        [H5C_CLASS_REFERENCE] = "references",
    };
    return names[type->type_class];
}

const h5c_member *find_member(const h5c_datatype *compound, const char *name, size_t guess)
{
    for (size_t i = 0; i < compound->n_members; i++) {
        const h5c_member *member = &compound->members[(guess + i) % compound->n_members];
        if (strcmp(member->name, name) == 0)
            return member;
    }
    return NULL;
}

/* libhdf5 converts between enums by name, and we by value. */
static bool enums_agree(const h5c_datatype *from, const h5c_datatype *to)
{
    for (size_t i = 0; i < from->n_members; i++) {
        const h5c_member *twin = find_member(to, from->members[i].name, i);
        if (!twin || twin->value != from->members[i].value)
            return false;
    }
    return true;
}

static int plan_numbers(struct converter *converter)
{
    const h5c_datatype *from = converter->from, *to = converter->to;
    if (to->type_class == H5C_CLASS_ENUM &&
        (from->type_class != H5C_CLASS_ENUM || !enums_agree(from, to)))
        return FAIL(H5C_ERR_TYPE, "its values are not those of the same enum");
    if (from->number == to->number) {
        converter->is_copy = from->size == 1 || from->big_endian == to->big_endian;
        return H5C_OK;
    }
    /* libhdf5 1.10 takes these for a change of byte order alone, and later versions clamp. */
    bool is_disputed = from->size == to->size && from->big_endian != to->big_endian &&
                       from->is_signed != to->is_signed;
    converter->conversion = is_disputed ? NULL : numbers_conversion(from->number, to->number);
    return H5C_OK;
}

static int plan_members(struct converter *converter)
{
    const h5c_datatype *from = converter->from, *to = converter->to;
    struct converter *parts = arena_allocate(converter->arena, to->n_members, sizeof *parts);
    if (!parts)
        return FAIL_NO_MEMORY();
    converter->parts = parts;
    converter->is_copy = from->size == to->size && from->n_members == to->n_members;
    for (size_t i = 0; i < to->n_members; i++) {
        const h5c_member *wanted = &to->members[i], *found = find_member(from, wanted->name, i);
        if (!found)
            return FAIL(H5C_ERR_TYPE, "it has no field \"%s\"", wanted->name);
        int rc = converter_init(&parts[i], found->type, wanted->type, converter->arena);
        if (rc)
            return rc;
        parts[i].from_offset = found->offset;
        parts[i].to_offset = wanted->offset;
        converter->is_copy &= parts[i].is_copy && found->offset == wanted->offset;
    }
    return H5C_OK;
}

static int plan_base(struct converter *converter)
{
    const h5c_datatype *from = converter->from, *to = converter->to;
    if (from->type_class == H5C_CLASS_ARRAY &&
        from->size / from->base->size != to->size / to->base->size)
        return FAIL(H5C_ERR_TYPE, "its arrays have another shape");
    struct converter *base = arena_allocate(converter->arena, 1, sizeof *base);
    if (!base)
        return FAIL_NO_MEMORY();
    converter->parts = base;
    int rc = converter_init(base, from->base, to->base, converter->arena);
    converter->is_copy = base->is_copy;
    return rc;
}

int converter_init(struct converter *converter, const h5c_datatype *from, const h5c_datatype *to,
                   struct arena *arena)
{
    *converter = (struct converter){
        .from_size = from->size, .to_size = to->size, .from = from, .to = to, .arena = arena};
    if (from->number && to->number)
        return plan_numbers(converter);
    if (from->type_class != to->type_class ||
        (from->type_class == H5C_CLASS_OPAQUE && from->size != to->size))
        return FAIL(H5C_ERR_TYPE, "its %s cannot be converted to %s", class_name(from),
                    class_name(to));
    if (from->type_class == H5C_CLASS_COMPOUND)
        return plan_members(converter);
    if (from->base)
        return plan_base(converter);
    converter->is_copy = from->type_class != H5C_CLASS_FIXED_STRING ||
                         (from->size == to->size && from->padding == to->padding);
    return H5C_OK;
}
