#include "proto/datatype.h"

enum {
    FLAG_SIGNED = 1,
    FLAG_BIG_ENDIAN = 2,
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

void datatype_write(struct writer *writer, const h5c_datatype *type)
{
    uint64_t flags = (type->is_signed ? FLAG_SIGNED : 0) | (type->big_endian ? FLAG_BIG_ENDIAN : 0);
    write_array(writer, 1);
    write_uints(writer, (uint64_t[]){type->type_class, type->size, flags}, 3);
}

const h5c_datatype *datatype_read(struct reader *reader)
{
    struct reader nodes = read_array(reader), node = read_array(&nodes);
    h5c_class type_class = (h5c_class)read_uint(&node, H5C_CLASS_FLOAT);
    size_t size = read_uint(&node, UINT32_MAX);
    uint64_t flags = read_uint(&node, UINT64_MAX);
    for (h5c_type type = H5C_INT8; reader_ok(reader) && is_number_type(type); type++) {
        const h5c_datatype *number = datatype_number(type, flags & FLAG_BIG_ENDIAN);
        if (number->type_class == type_class && number->size == size &&
            number->is_signed == !!(flags & FLAG_SIGNED))
            return number;
    }
    reader_require(reader, false);
    return NULL;
}
