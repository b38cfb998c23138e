#include "client/ctl/value.h"

#include <inttypes.h>

#include "client/ctl/element.h"
#include "client/ctl/number.h"
#include "proto/util/text.h"

static void print_quoted(FILE *stream, struct bytes text)
{
    fputc('"', stream);
    text_print(stream, text, "\"\\");
    fputc('"', stream);
}

void name_print(FILE *stream, const char *name)
{
    if (!*name || strpbrk(name, " \t\n\"\\,:=[]{}"))
        print_quoted(stream, bytes_of(name));
    else
        text_print(stream, bytes_of(name), "");
}

const h5c_member *member_print_label(FILE *stream, const h5c_datatype *type, size_t i)
{
    fputs(i ? ", " : "", stream);
    name_print(stream, type->members[i].name);
    fputs(": ", stream);
    return &type->members[i];
}

static void print_hex(FILE *stream, const char *bytes, size_t size, bool backwards)
{
    static const char digits[] = "0123456789abcdef";
    fputs("0x", stream);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[backwards ? size - 1 - i : i];
        fputc(digits[byte >> 4], stream);
        fputc(digits[byte & 15], stream);
    }
}

static void print_enum(FILE *stream, const h5c_datatype *type, const char *element)
{
    const char *name = element_name(type, element);
    if (name)
        name_print(stream, name);
    else
        fputs(number_format(type, element).text, stream);
}

static void print_complex(FILE *stream, const h5c_datatype *part, const char *element)
{
    struct number_text imaginary = number_format(part, element + part->size);
    fprintf(stream, "%s%s%sj", number_format(part, element).text,
            imaginary.text[0] == '-' ? "" : "+", imaginary.text);
}

static void print_compound(FILE *stream, const h5c_datatype *type, const char *element)
{
    fputc('{', stream);
    for (size_t i = 0; i < type->n_members; i++) {
        const h5c_member *member = member_print_label(stream, type, i);
        value_print(stream, member->type, element + member->offset);
    }
    fputc('}', stream);
}

/* Each block or point as the selection that reads it. */
static void print_region(FILE *stream, const h5c_reference *reference)
{
    bool blocks = reference->region == H5C_REGION_BLOCKS;
    const uint64_t *corner = reference->coordinates;
    int rank = reference->rank;
    if (reference->region == H5C_REGION_ALL)
        fputs(" [...]", stream);
    else if (reference->count == 0)
        fputs(" []", stream);
    for (size_t i = 0; i < reference->count && !ferror(stream); i++) {
        fputs(" [", stream);
        for (int axis = 0; axis < rank; axis++) {
            fprintf(stream, "%s%" PRIu64, axis ? "," : "", corner[axis]);
            if (blocks)
                fprintf(stream, ":%" PRIu64, corner[rank + axis] + 1);
        }
        fputc(']', stream);
        corner += blocks ? 2 * rank : rank;
    }
}

static void print_reference(FILE *stream, const h5c_reference *reference)
{
    if (!reference->path) {
        fputs("null", stream);
        return;
    }
    fputc('<', stream);
    if (reference->file) {
        name_print(stream, reference->file);
        fputc(':', stream);
    }
    name_print(stream, reference->path);
    if (reference->attribute) {
        fputs(" @", stream);
        name_print(stream, reference->attribute);
    }
    if (reference->region != H5C_REGION_NONE)
        print_region(stream, reference);
    fputc('>', stream);
}

void values_print(FILE *stream, const h5c_datatype *type, const char *elements, int rank,
                  const uint64_t *shape)
{
    if (rank == 0) {
        value_print(stream, type, elements);
        return;
    }
    uint64_t step = type->size;
    multiply_all(&step, shape + 1, rank - 1);
    fputc('[', stream);
    for (uint64_t i = 0; step > 0 && i < shape[0] && !ferror(stream); i++) {
        fputs(i ? ", " : "", stream);
        values_print(stream, type, elements + i * step, rank - 1, shape + 1);
    }
    fputc(']', stream);
}

static void print_sequence(FILE *stream, const h5c_datatype *base, h5c_sequence sequence)
{
    values_print(stream, base, sequence.items, 1, &(uint64_t){sequence.length});
}

void value_print(FILE *stream, const h5c_datatype *type, const char *element)
{
    switch (complex_part(type) ? H5C_CLASS_COMPLEX : type->type_class) {
    case H5C_CLASS_INTEGER:
    case H5C_CLASS_FLOAT:
        fputs(number_format(type, element).text, stream);
        break;
    case H5C_CLASS_BITFIELD:
    case H5C_CLASS_OPAQUE:
        print_hex(stream, element, type->size,
                  type->type_class == H5C_CLASS_BITFIELD && !HOST_BIG_ENDIAN);
        break;
    case H5C_CLASS_ENUM:
        print_enum(stream, type, element);
        break;
    case H5C_CLASS_COMPLEX:
        print_complex(stream, complex_part(type), element);
        break;
    case H5C_CLASS_FIXED_STRING:
    case H5C_CLASS_STRING:
        print_quoted(stream, element_text(type, element));
        break;
    case H5C_CLASS_COMPOUND:
        print_compound(stream, type, element);
        break;
    case H5C_CLASS_ARRAY:
        values_print(stream, type->base, element, type->rank, type->shape);
        break;
    case H5C_CLASS_SEQUENCE:
        print_sequence(stream, type->base, element_sequence(element));
        break;
    case H5C_CLASS_REFERENCE:
        print_reference(stream, element_reference(element));
        break;
    }
}
