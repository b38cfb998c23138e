#include "client/ctl/format/notation.h"

#include <inttypes.h>

#include "proto/util/text.h"

#define LINE_WIDTH 100
/* Columns start as wide as the widest of this many leading elements. */
#define MEASURED_ELEMENTS 10000

static void print_quoted(FILE *stream, struct bytes text)
{
    fputc('"', stream);
    text_print(stream, text, "\"\\");
    fputc('"', stream);
}

void name_print(FILE *stream, const char *name)
{
    if (!*name || strpbrk(name, " \t\n\"\\,:=[]{}"))
        print_quoted(stream, bytes_of_text(name));
    else
        text_print(stream, bytes_of_text(name), "");
}

/* Prints what comes before member `i` in a list of them all, and returns that member. */
static const h5c_member *member_print_label(FILE *stream, const h5c_datatype *type, size_t i)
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

/* Prints each block or point as the selection that would read it. */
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
        values_print(stream, type->base, element_sequence(element).items, 1,
                     &(uint64_t){element_sequence(element).length});
        break;
    case H5C_CLASS_REFERENCE:
        print_reference(stream, element_pointer(element));
        break;
    }
}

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

struct array_printer {
    FILE *stream;
    const h5c_request *array;
    const char *next;
    size_t cell_width;
    struct number_text number;
    struct memory_text cell;
};

/* Numbers and enums are printed in columns. Other elements get a line each. */
static bool fits_columns(const h5c_datatype *type)
{
    return type->number || complex_part(type);
}

/* Columns only ever widen, so that they line up again after an unmeasured wide element. */
static struct bytes format_cell(struct array_printer *printer, const char *element)
{
    const h5c_datatype *type = printer->array->datatype;
    struct bytes cell;
    if (type->type_class == H5C_CLASS_INTEGER || type->type_class == H5C_CLASS_FLOAT) {
        printer->number = number_format(type, element);
        cell = bytes_of_text(printer->number.text);
    } else {
        rewind(printer->cell.stream);
        value_print(printer->cell.stream, type, element);
        cell = memory_text_get(&printer->cell);
    }
    printer->cell_width = MAX(printer->cell_width, MIN(cell.size, LINE_WIDTH));
    return cell;
}

static void measure_cells(struct array_printer *printer)
{
    const h5c_request *array = printer->array;
    size_t n_measured = MIN(array->size / array->datatype->size, MEASURED_ELEMENTS);
    for (size_t i = 0; i < n_measured; i++)
        format_cell(printer, printer->next + i * array->datatype->size);
}

static void print_spaces(FILE *stream, size_t count)
{
    while (count-- > 0)
        putc_unlocked(' ', stream);
}

static void print_columns(struct array_printer *printer, uint64_t length)
{
    FILE *stream = printer->stream;
    size_t indent = (size_t)printer->array->result_rank, column = indent;
    size_t last_column = LINE_WIDTH - indent - 1; /* leaves room for brackets and a comma */
    for (uint64_t i = 0; i < length && !ferror_unlocked(stream); i++) {
        struct bytes cell = format_cell(printer, printer->next);
        printer->next += printer->array->datatype->size;
        if (i > 0 && column + 2 + printer->cell_width > last_column) {
            fputs(",\n", stream);
            print_spaces(stream, indent);
            column = indent;
        } else if (i > 0) {
            putc_unlocked(',', stream);
            putc_unlocked(' ', stream);
            column += 2;
        }
        print_spaces(stream, printer->cell_width - MIN(cell.size, printer->cell_width));
        fwrite_unlocked(cell.data, 1, cell.size, stream);
        column += printer->cell_width;
    }
}

/* Prints the next block of the axes from `axis` on. Past the last axis, that is one element. */
static void print_axis(struct array_printer *printer, int axis)
{
    const h5c_request *array = printer->array;
    if (axis == array->result_rank) {
        value_print(printer->stream, array->datatype, printer->next);
        printer->next += array->datatype->size;
        return;
    }
    uint64_t length = array->result_shape[axis];
    int inner_axes = array->result_rank - 1 - axis;
    bool in_columns = inner_axes == 0 && fits_columns(array->datatype);
    fputc('[', printer->stream);
    if (in_columns)
        print_columns(printer, length);
    for (uint64_t i = 0; !in_columns && i < length && !ferror(printer->stream); i++) {
        if (i > 0) {
            fputs(inner_axes > 1 ? ",\n\n" : ",\n", printer->stream);
            print_spaces(printer->stream, (size_t)axis + 1);
        }
        print_axis(printer, axis + 1);
    }
    fputc(']', printer->stream);
}

bool print_array(FILE *stream, const h5c_request *array)
{
    if (array->size == 0) {
        fputs(array->is_null ? "null" : "[]", stream);
    } else {
        struct array_printer printer = {.stream = stream, .array = array, .next = array->buffer};
        memory_text_open(&printer.cell);
        if (fits_columns(array->datatype))
            measure_cells(&printer);
        print_axis(&printer, 0);
        memory_text_close(&printer.cell);
    }
    fputc('\n', stream);
    return !ferror(stream);
}
