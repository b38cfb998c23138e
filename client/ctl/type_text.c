#include "client/ctl/type_text.h"

#include <inttypes.h>

#include "client/ctl/element.h"
#include "client/ctl/value.h"

void shape_print(FILE *stream, int rank, const uint64_t *shape)
{
    fputc('(', stream);
    for (int axis = 0; axis < rank; axis++) {
        fputs(axis ? ", " : "", stream);
        if (shape[axis] == UINT64_MAX)
            fputs("unlimited", stream);
        else
            fprintf(stream, "%" PRIu64, shape[axis]);
    }
    fputc(')', stream);
}

static void print_sized(FILE *stream, const char *word, size_t size, bool big_endian)
{
    fprintf(stream, "%s%zu%s", word, 8 * size, big_endian && size > 1 ? "be" : "");
}

static void print_members(FILE *stream, const h5c_datatype *type)
{
    fputc('{', stream);
    for (size_t i = 0; i < type->n_members; i++) {
        const h5c_member *member = member_print_label(stream, type, i);
        if (member->type)
            type_print(stream, member->type);
        else if (type->base->is_signed)
            fprintf(stream, "%" PRId64, member->value);
        else
            fprintf(stream, "%" PRIu64, (uint64_t)member->value);
    }
    fputc('}', stream);
}

static void print_string(FILE *stream, const h5c_datatype *type)
{
    fputs(type->is_utf8 ? "utf8 string" : "string", stream);
    if (type->type_class == H5C_CLASS_FIXED_STRING)
        fprintf(stream, "[%zu]", type->size);
}

static void print_opaque(FILE *stream, const h5c_datatype *type)
{
    fprintf(stream, "opaque[%zu]", type->size);
    if (type->tag && *type->tag) {
        fputc(' ', stream);
        name_print(stream, type->tag);
    }
}

void type_print(FILE *stream, const h5c_datatype *type)
{
    switch (complex_part(type) ? H5C_CLASS_COMPLEX : type->type_class) {
    case H5C_CLASS_INTEGER:
        print_sized(stream, type->is_signed ? "int" : "uint", type->size, type->big_endian);
        break;
    case H5C_CLASS_FLOAT:
        print_sized(stream, "float", type->size, type->big_endian);
        break;
    case H5C_CLASS_BITFIELD:
        print_sized(stream, "bitfield", type->size, type->big_endian);
        break;
    case H5C_CLASS_COMPLEX:
        print_sized(stream, "complex", type->size, complex_part(type)->big_endian);
        break;
    case H5C_CLASS_ENUM:
        fputs("enum ", stream);
        type_print(stream, type->base);
        fputc(' ', stream);
        print_members(stream, type);
        break;
    case H5C_CLASS_OPAQUE:
        print_opaque(stream, type);
        break;
    case H5C_CLASS_FIXED_STRING:
    case H5C_CLASS_STRING:
        print_string(stream, type);
        break;
    case H5C_CLASS_COMPOUND:
        print_members(stream, type);
        break;
    case H5C_CLASS_ARRAY:
        fputs("array ", stream);
        shape_print(stream, type->rank, type->shape);
        fputs(" of ", stream);
        type_print(stream, type->base);
        break;
    case H5C_CLASS_SEQUENCE:
        fputs("sequence of ", stream);
        type_print(stream, type->base);
        break;
    case H5C_CLASS_REFERENCE:
        fputs(type->is_region ? "region reference" : "reference", stream);
        break;
    }
}

const char *kind_name(h5c_kind kind)
{
    static const char *const names[] = {
        [H5C_DATASET] = "dataset", [H5C_GROUP] = "group", [H5C_NAMED_DATATYPE] = "datatype"};
    return names[kind];
}

const char *storage_name(h5c_storage storage)
{
    static const char *const names[] = {
        [H5C_CONTIGUOUS] = "contiguous", [H5C_COMPACT] = "compact", [H5C_CHUNKED] = "chunked",
        [H5C_EXTERNAL] = "external",     [H5C_VIRTUAL] = "virtual",
    };
    return names[storage];
}
