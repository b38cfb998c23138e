#include "client/src/decode/converter.h"

#include "client/src/base/error.h"

#define BLOCK_BYTES 4096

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

/* libhdf5 converts enums by name and this library by value, so both must give the same result. */
static bool enums_agree(const h5c_datatype *from, const h5c_datatype *to)
{
    for (size_t i = 0; i < from->n_members; i++) {
        const h5c_member *match = find_member(to, from->members[i].name, i);
        if (!match || match->value != from->members[i].value)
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
    /* libhdf5 1.10 only swaps the bytes of such a pair, whereas later versions also clamp. */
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
        int rc = converter_init(&parts[i], found->type, wanted->type, converter->arena,
                                converter->follower);
        if (rc)
            return rc;
        parts[i].from_offset = found->offset;
        parts[i].to_offset = wanted->offset;
        converter->is_copy &= parts[i].is_copy && found->offset == wanted->offset;
    }
    return H5C_OK;
}

static bool follows(const struct converter *converter)
{
    return converter->follower && converter->from->type_class >= H5C_CLASS_STRING;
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
    int rc = converter_init(base, from->base, to->base, converter->arena, converter->follower);
    converter->is_copy = base->is_copy && !follows(converter);
    return rc;
}

int converter_init(struct converter *converter, const h5c_datatype *from, const h5c_datatype *to,
                   struct arena *arena, struct follower *follower)
{
    *converter = (struct converter){.from_size = from->size,
                                    .to_size = to->size,
                                    .from = from,
                                    .to = to,
                                    .arena = arena,
                                    .follower = follower};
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
    converter->is_copy = from->type_class == H5C_CLASS_FIXED_STRING
                             ? from->size == to->size && from->padding == to->padding
                             : !follows(converter);
    return H5C_OK;
}

static inline void copy_each(char *to, size_t to_step, const char *from, size_t from_step,
                             size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

static void copy(char *to, size_t to_step, const char *from, size_t from_step, size_t count,
                 size_t size)
{
    /* With a constant size, memcpy is one instruction. */
    if (count > 1 && to_step == size && from_step == size)
        memcpy(to, from, count * size);
    else if (size == 1)
        copy_each(to, to_step, from, from_step, count, 1);
    else if (size == 2)
        copy_each(to, to_step, from, from_step, count, 2);
    else if (size == 4)
        copy_each(to, to_step, from, from_step, count, 4);
    else if (size == 8)
        copy_each(to, to_step, from, from_step, count, 8);
    else
        copy_each(to, to_step, from, from_step, count, size);
}

static bool is_foreign(const h5c_datatype *type)
{
    return type->size > 1 && type->big_endian != HOST_BIG_ENDIAN;
}

/* Packs, swaps, converts, swaps and scatters, as needed. False if libhdf5 must convert instead. */
static bool convert_block(const struct converter *converter, char *to, size_t to_step,
                          const char *from, size_t from_step, size_t count)
{
    _Alignas(32) char spare[2][BLOCK_BYTES];
    bool converts = converter->from->number != converter->to->number, sure = true;
    bool swaps_before = converts && is_foreign(converter->from);
    bool swaps_after = !converts || is_foreign(converter->to);
    char *target = to_step == converter->to_size ? to : NULL;
    if (from_step != converter->from_size) {
        copy(spare[0], converter->from_size, from, from_step, count, converter->from_size);
        from = spare[0];
    }
    if (swaps_before) {
        numbers_swap(spare[1], from, count, converter->from_size);
        from = spare[1];
    }
    if (converts) {
        char *result = target && !swaps_after ? target : spare[from == spare[0]];
        sure = (converter->conversion &&
                converter->conversion(result, from, count, swaps_before || swaps_after)) ||
               numbers_convert_exactly(converter->to, result, converter->from, from, count);
        from = result;
    }
    if (swaps_after) {
        char *result = target ? target : spare[from == spare[0]];
        numbers_swap(result, from, count, converter->to_size);
        from = result;
    }
    if (!target)
        copy(to, to_step, from, converter->to_size, count, converter->to_size);
    return sure;
}

static int convert_members(const struct converter *converter, char *to, size_t to_step,
                           const char *from, size_t from_step, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memset(to + i * to_step, 0, converter->to_size); /* the gaps */
    int rc = H5C_OK;
    const struct converter *part = converter->parts;
    for (; rc == H5C_OK && part < converter->parts + converter->to->n_members; part++)
        rc = converter_run(part, to + part->to_offset, to_step, from + part->from_offset, from_step,
                           count);
    return rc;
}

static void convert_string(const struct converter *converter, char *to, const char *from)
{
    size_t length = converter->from_size, room = converter->to_size;
    if (converter->from->padding != H5C_SPACE_PADDED)
        length = strnlen(from, length);
    else
        while (length > 0 && from[length - 1] == ' ')
            length--;
    length = MIN(length, room - (converter->to->padding == H5C_NUL_TERMINATED));
    memcpy(to, from, length);
    memset(to + length, converter->to->padding == H5C_SPACE_PADDED ? ' ' : 0, room - length);
}

static int convert_items(const struct converter *base, char *to, const char *from, size_t count)
{
    return converter_run(base, to, base->to_size, from, base->from_size, count);
}

static int convert_sequence(const struct converter *converter, char *to, const char *from)
{
    h5c_sequence sequence;
    memcpy(&sequence, from, sizeof sequence);
    char *items = arena_allocate(converter->arena, sequence.length, converter->parts->to_size);
    if (!items)
        return FAIL_NO_MEMORY();
    int rc = convert_items(converter->parts, items, sequence.items, sequence.length);
    sequence.items = items;
    memcpy(to, &sequence, sizeof sequence);
    return rc;
}

static int convert_followed(const struct converter *converter, char *to, const char *from)
{
    union pointer pointer;
    int rc = converter->follower->follow(converter->follower, converter->from, from, &pointer);
    if (rc)
        return rc;
    if (converter->parts && !converter->parts->is_copy)
        return convert_sequence(converter, to, (const char *)&pointer);
    memcpy(to, &pointer, converter->to_size);
    return H5C_OK;
}

static int convert_one(const struct converter *converter, char *to, const char *from)
{
    if (follows(converter))
        return convert_followed(converter, to, from);
    if (converter->to->type_class == H5C_CLASS_SEQUENCE)
        return convert_sequence(converter, to, from);
    if (converter->parts)
        return convert_items(converter->parts, to, from,
                             converter->to_size / converter->parts->to_size);
    convert_string(converter, to, from);
    return H5C_OK;
}

int converter_run(const struct converter *converter, char *to, size_t to_step, const char *from,
                  size_t from_step, size_t count)
{
    if (converter->is_copy) {
        copy(to, to_step, from, from_step, count, converter->to_size);
        return H5C_OK;
    }
    bool numbers = converter->to->number, members = converter->to->type_class == H5C_CLASS_COMPOUND;
    size_t block = numbers || members ? BLOCK_BYTES / sizeof(long double) : 1;
    int rc = H5C_OK;
    for (size_t n; rc == H5C_OK && count > 0; count -= n) {
        n = MIN(block, count);
        if (numbers)
            rc = convert_block(converter, to, to_step, from, from_step, n) ? H5C_OK : STATUS_SERVE;
        else if (members)
            rc = convert_members(converter, to, to_step, from, from_step, n);
        else
            rc = convert_one(converter, to, from);
        to += n * to_step;
        from += n * from_step;
    }
    return rc;
}
