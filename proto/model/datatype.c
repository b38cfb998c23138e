#include "proto/model/datatype.h"

#include <stdlib.h>
#include <string.h>

enum {
    FLAG_SIGNED = 1,
    FLAG_BIG_ENDIAN = 2,
    FLAG_UTF8 = 4,
    FLAG_REGION = 8,
};

#define NUMBER(type, kind, bytes, has_sign, big)                                                   \
    {                                                                                              \
        .type_class = H5C_CLASS_##kind, .number = (type), .size = (bytes),                         \
        .is_signed = (has_sign), .big_endian = (big)                                               \
    }
#define BOTH_ORDERS(type, kind, bytes, has_sign)                                                   \
    [type] = {NUMBER(type, kind, bytes, has_sign, false), NUMBER(type, kind, bytes, has_sign, true)}

static const h5c_datatype numbers[][2] = {
    BOTH_ORDERS(H5C_INT8, INTEGER, 1, true),
    BOTH_ORDERS(H5C_UINT8, INTEGER, 1, false),
    BOTH_ORDERS(H5C_INT16, INTEGER, 2, true),
    BOTH_ORDERS(H5C_UINT16, INTEGER, 2, false),
    BOTH_ORDERS(H5C_INT32, INTEGER, 4, true),
    BOTH_ORDERS(H5C_UINT32, INTEGER, 4, false),
    BOTH_ORDERS(H5C_INT64, INTEGER, 8, true),
    BOTH_ORDERS(H5C_UINT64, INTEGER, 8, false),
    BOTH_ORDERS(H5C_FLOAT16, FLOAT, 2, true),
    BOTH_ORDERS(H5C_FLOAT32, FLOAT, 4, true),
    BOTH_ORDERS(H5C_FLOAT64, FLOAT, 8, true),
    BOTH_ORDERS(H5C_LONG_DOUBLE, FLOAT, sizeof(long double), true),
};

const h5c_datatype *datatype_number(h5c_type type, bool big_endian)
{
    return &numbers[type][big_endian];
}

bool datatype_has_references(const h5c_datatype *type)
{
    if (!type->has_pointers)
        return false;
    for (size_t i = 0; i < type->n_members; i++)
        if (datatype_has_references(type->members[i].type))
            return true;
    return type->base ? datatype_has_references(type->base)
                      : type->type_class == H5C_CLASS_REFERENCE;
}

static size_t count_nodes(const h5c_datatype *type)
{
    size_t n = 1 + (type->base ? count_nodes(type->base) : 0);
    for (size_t i = 0; type->type_class == H5C_CLASS_COMPOUND && i < type->n_members; i++)
        n += count_nodes(type->members[i].type);
    return n;
}

static void encode_members(struct buffer *out, const h5c_datatype *type)
{
    encode_array(out, 2 * type->n_members);
    for (const h5c_member *member = type->members; member < type->members + type->n_members;
         member++) {
        encode_text(out, member->name);
        if (type->type_class == H5C_CLASS_ENUM)
            encode_int(out, member->value);
        else
            encode_uint(out, member->offset);
    }
}

static void encode_node(struct buffer *out, const h5c_datatype *type)
{
    h5c_class kind = type->type_class;
    bool has_members = kind == H5C_CLASS_ENUM || kind == H5C_CLASS_COMPOUND;
    bool is_text = kind == H5C_CLASS_FIXED_STRING || kind == H5C_CLASS_STRING;
    bool has_detail = has_members || is_text || kind == H5C_CLASS_OPAQUE || kind == H5C_CLASS_ARRAY;
    encode_array(out, 3 + has_detail);
    encode_uint(out, kind);
    encode_uint(out, type->size);
    encode_uint(out, (type->is_signed ? FLAG_SIGNED : 0) | (type->is_utf8 ? FLAG_UTF8 : 0) |
                         (type->big_endian ? FLAG_BIG_ENDIAN : 0) |
                         (type->is_region ? FLAG_REGION : 0));
    if (has_members)
        encode_members(out, type);
    else if (is_text)
        encode_uint(out, type->padding);
    else if (kind == H5C_CLASS_OPAQUE)
        encode_text(out, type->tag);
    else if (kind == H5C_CLASS_ARRAY)
        encode_uints(out, type->shape, (size_t)type->rank);

    if (type->base)
        encode_node(out, type->base);
    for (size_t i = 0; kind == H5C_CLASS_COMPOUND && i < type->n_members; i++)
        encode_node(out, type->members[i].type);
}

void datatype_encode(struct buffer *out, const h5c_datatype *type)
{
    encode_array(out, count_nodes(type));
    encode_node(out, type);
}

/* The integer or float type with these properties, or H5C_STORED. */
static h5c_type find_number(h5c_class type_class, size_t size, bool is_signed)
{
    for (h5c_type type = H5C_INT8; is_number_type(type); type++) {
        const h5c_datatype *number = datatype_number(type, false);
        if (number->type_class == type_class && number->size == size &&
            number->is_signed == is_signed)
            return type;
    }
    return H5C_STORED;
}

static const h5c_datatype *decode_node(struct cursor *nodes, msgpack_zone *zone, int depth);

int compare_member_offsets(const void *left, const void *right)
{
    size_t a = ((const h5c_member *)left)->offset, b = ((const h5c_member *)right)->offset;
    return (a > b) - (a < b);
}

/* If members overlapped, the bytes of one could be taken for a pointer in another. */
static void require_no_overlap(struct cursor *in, const h5c_datatype *type)
{
    h5c_member *sorted = cursor_allocate(in, in->parser->zone, type->n_members, sizeof *sorted);
    if (!sorted)
        return;
    memcpy(sorted, type->members, type->n_members * sizeof *sorted);
    qsort(sorted, type->n_members, sizeof *sorted, compare_member_offsets);
    for (size_t i = 1; i < type->n_members; i++)
        cursor_require(in, sorted[i - 1].offset + sorted[i - 1].type->size <= sorted[i].offset);
}

static void decode_members(struct cursor *nodes, struct cursor *node, msgpack_zone *zone, int depth,
                           h5c_datatype *type)
{
    struct cursor pairs = decode_array(node);
    type->n_members = pairs.left / 2;
    h5c_member *members = cursor_allocate(nodes, zone, type->n_members, sizeof *members);
    type->members = members;
    for (size_t i = 0; members && i < type->n_members; i++) {
        members[i].name = decode_text(&pairs, zone);
        if (type->type_class == H5C_CLASS_ENUM) {
            members[i].value = decode_int(&pairs, INT64_MIN, INT64_MAX);
            continue;
        }
        members[i].offset = decode_uint(&pairs, type->size);
        members[i].type = decode_node(nodes, zone, depth + 1);
        if (!members[i].type ||
            !cursor_require(nodes, members[i].type->size <= type->size - members[i].offset))
            return;
        type->has_pointers |= members[i].type->has_pointers;
    }
    if (members && type->has_pointers)
        require_no_overlap(nodes, type);
}

/* Copies properties from the base type, and returns the size that `type` must then have. */
static uint64_t adopt_base(h5c_datatype *type)
{
    const h5c_datatype *base = type->base;
    uint64_t size = base->size;
    switch (type->type_class) {
    case H5C_CLASS_ENUM:
        type->number = base->number;
        type->is_signed = base->is_signed;
        type->big_endian = base->big_endian;
        return base->type_class == H5C_CLASS_INTEGER ? size : 0;
    case H5C_CLASS_COMPLEX:
        return base->type_class == H5C_CLASS_FLOAT ? 2 * size : 0;
    case H5C_CLASS_ARRAY:
        type->has_pointers = base->has_pointers;
        return multiply_all(&size, type->shape, type->rank) ? size : 0;
    default:
        return sizeof(h5c_sequence);
    }
}

static void decode_details(struct cursor *nodes, struct cursor *node, msgpack_zone *zone, int depth,
                           h5c_datatype *type)
{
    h5c_class kind = type->type_class;
    size_t rank = 0;
    type->has_pointers = kind >= H5C_CLASS_STRING;
    if (kind == H5C_CLASS_ENUM || kind == H5C_CLASS_COMPOUND)
        decode_members(nodes, node, zone, depth, type);
    else if (kind == H5C_CLASS_FIXED_STRING || kind == H5C_CLASS_STRING)
        type->padding = (h5c_padding)decode_uint(node, H5C_SPACE_PADDED);
    else if (kind == H5C_CLASS_OPAQUE)
        type->tag = decode_text(node, zone);
    else if (kind == H5C_CLASS_ARRAY)
        type->shape = decode_uints_into(node, zone, H5C_MAX_RANK, &rank);
    else if (kind == H5C_CLASS_BITFIELD)
        type->number = find_number(H5C_CLASS_INTEGER, type->size, false);
    type->rank = (int)rank;

    if (kind == H5C_CLASS_STRING || kind == H5C_CLASS_REFERENCE)
        cursor_require(nodes, type->size == sizeof(void *));
    if (kind == H5C_CLASS_ENUM || kind == H5C_CLASS_COMPLEX || kind == H5C_CLASS_ARRAY ||
        kind == H5C_CLASS_SEQUENCE) {
        type->base = decode_node(nodes, zone, depth + 1);
        cursor_require(nodes, type->base && adopt_base(type) == type->size);
    }
    cursor_require(nodes, kind != H5C_CLASS_BITFIELD || type->number);
}

static const h5c_datatype *decode_node(struct cursor *nodes, msgpack_zone *zone, int depth)
{
    struct cursor node = decode_array(nodes);
    h5c_class kind = (h5c_class)decode_uint(&node, H5C_CLASS_REFERENCE);
    size_t size = decode_uint(&node, UINT32_MAX);
    uint64_t flags = decode_uint(&node, UINT64_MAX);
    if (!cursor_require(nodes, size > 0 && depth <= DATATYPE_MAX_DEPTH))
        return NULL;
    if (kind == H5C_CLASS_INTEGER || kind == H5C_CLASS_FLOAT) {
        h5c_type number = find_number(kind, size, flags & FLAG_SIGNED);
        return cursor_require(nodes, number) ? datatype_number(number, flags & FLAG_BIG_ENDIAN)
                                             : NULL;
    }
    h5c_datatype *type = cursor_allocate(nodes, zone, 1, sizeof *type);
    if (!type)
        return NULL;
    *type = (h5c_datatype){.type_class = kind,
                           .size = size,
                           .big_endian = kind == H5C_CLASS_BITFIELD && flags & FLAG_BIG_ENDIAN,
                           .is_utf8 = flags & FLAG_UTF8,
                           .is_region = flags & FLAG_REGION};
    decode_details(nodes, &node, zone, depth, type);
    return cursor_ok(nodes) ? type : NULL;
}

const h5c_datatype *datatype_decode(struct cursor *in, msgpack_zone *zone)
{
    struct cursor nodes = decode_array(in);
    return decode_node(&nodes, zone, 0);
}
