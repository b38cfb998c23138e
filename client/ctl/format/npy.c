#include "client/ctl/format/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <limits.h>

#define NUMPY_MAX_RANK 64
#define MAGIC "\x93NUMPY"
#define MAGIC_AND_VERSION_BYTES (sizeof MAGIC - 1 + 2)
#define ALIGNMENT 64

/* NumPy has no complex number of half floats. */
static bool is_numpy_complex(const h5c_datatype *type)
{
    const h5c_datatype *part = complex_part(type);
    return part && part->number != H5C_FLOAT16;
}

static bool is_subarray(const struct npy_dtype *dtype)
{
    return dtype->source->type_class == H5C_CLASS_ARRAY;
}

static bool is_utf8(const char *text)
{
    json_t *checked = json_string(text);
    json_decref(checked);
    return checked != NULL;
}

/* Field `i` of a compound or complex type, as in the source. */
static h5c_member field_of(const h5c_datatype *type, size_t i)
{
    if (type->type_class == H5C_CLASS_COMPLEX)
        return (h5c_member){i ? "i" : "r", type->base, i * type->base->size, 0};
    return type->members[i];
}

static const char *build(struct npy_dtype *dtype, const h5c_datatype *type, int outer_rank)
{
    *dtype = (struct npy_dtype){.source = type, .size = type->size, .is_verbatim = true};
    switch (type->type_class) {
    case H5C_CLASS_SEQUENCE:
        return "it holds variable-length sequences, which NumPy would have to pickle";
    case H5C_CLASS_REFERENCE:
        return "it holds references, which NumPy would have to pickle";
    case H5C_CLASS_STRING:
        *dtype = (struct npy_dtype){.source = type, .size = 1};
        return NULL;
    case H5C_CLASS_ARRAY:
        if (outer_rank + type->rank > NUMPY_MAX_RANK)
            return "it has more axes than NumPy allows";
        dtype->n_parts = 1;
        dtype->parts = allocated(calloc(1, sizeof *dtype));
        return build(dtype->parts, type->base, outer_rank + type->rank);
    case H5C_CLASS_COMPLEX:
    case H5C_CLASS_COMPOUND:
        break;
    default:
        return NULL;
    }
    size_t n_fields = type->type_class == H5C_CLASS_COMPLEX ? 2 : type->n_members;
    if (n_fields == 0 || is_numpy_complex(type))
        return NULL;
    dtype->n_parts = n_fields;
    dtype->parts = allocated(calloc(n_fields, sizeof *dtype));
    const char *obstacle = NULL;
    for (size_t i = 0; i < n_fields && !obstacle; i++) {
        h5c_member field = field_of(type, i);
        obstacle = is_utf8(field.name) ? build(&dtype->parts[i], field.type, 0)
                                       : "the name of a field is not UTF-8";
    }
    return obstacle;
}

/* Makes each variable-length string as wide as its longest value. */
static void widen_strings(struct npy_dtype *dtype, struct bytes elements)
{
    const h5c_datatype *type = dtype->source;
    for (size_t at = 0; type->has_pointers && at < elements.size; at += type->size) {
        const char *element = elements.data + at;
        if (type->type_class == H5C_CLASS_STRING) {
            size_t length = element_text(type, element).size;
            dtype->size = MAX(dtype->size, length);
        }
        for (size_t i = 0; i < dtype->n_parts; i++) {
            h5c_member part = is_subarray(dtype) ? (h5c_member){.type = type} : field_of(type, i);
            widen_strings(&dtype->parts[i], (struct bytes){element + part.offset, part.type->size});
        }
    }
}

/* .npy lists fields in offset order. Fields that are out of order, or that grow, are packed. */
static bool can_keep_offsets(const struct npy_dtype *dtype)
{
    for (size_t i = 0, end = 0; i < dtype->n_parts; i++) {
        h5c_member field = field_of(dtype->source, i);
        if (field.offset < end || dtype->parts[i].size != field.type->size)
            return false;
        end = field.offset + field.type->size;
    }
    return !dtype->source->has_pointers;
}

static void place_fields(struct npy_dtype *dtype)
{
    bool keep = can_keep_offsets(dtype);
    size_t packed = 0;
    for (size_t i = 0; i < dtype->n_parts; i++) {
        dtype->parts[i].offset = keep ? field_of(dtype->source, i).offset : packed;
        packed += dtype->parts[i].size;
    }
    dtype->size = keep ? dtype->source->size : packed;
    dtype->is_verbatim &= keep && packed == dtype->size;
}

/* False if an element is too large for NumPy. */
static bool lay_out(struct npy_dtype *dtype)
{
    for (size_t i = 0; i < dtype->n_parts; i++) {
        if (!lay_out(&dtype->parts[i]))
            return false;
        dtype->is_verbatim &= dtype->parts[i].is_verbatim;
    }
    if (dtype->n_parts > 0 && is_subarray(dtype))
        dtype->size = dtype->source->size / dtype->source->base->size * dtype->parts->size;
    else if (dtype->n_parts > 0)
        place_fields(dtype);
    return dtype->size <= INT_MAX;
}

const char *npy_dtype_init(struct npy_dtype *dtype, const h5c_request *array)
{
    const char *obstacle = build(dtype, array->datatype, array->result_rank);
    if (array->is_null)
        return "it has a null dataspace, with no shape and no elements";
    if (obstacle)
        return obstacle;
    widen_strings(dtype, (struct bytes){array->buffer, array->size});
    return lay_out(dtype) ? NULL : "an element takes 2 GiB or more";
}

void npy_dtype_deinit(struct npy_dtype *dtype)
{
    for (size_t i = 0; i < dtype->n_parts; i++)
        npy_dtype_deinit(&dtype->parts[i]);
    free(dtype->parts);
}

static char kind_of(const h5c_datatype *type)
{
    if (is_numpy_complex(type))
        return 'c';
    switch (type->type_class) {
    case H5C_CLASS_INTEGER:
        return type->is_signed ? 'i' : 'u';
    case H5C_CLASS_FLOAT:
        return 'f';
    case H5C_CLASS_BITFIELD:
        return 'u';
    case H5C_CLASS_ENUM:
        return is_boolean(type) ? 'b' : kind_of(type->base);
    case H5C_CLASS_FIXED_STRING:
    case H5C_CLASS_STRING:
        return 'S';
    default:
        return 'V';
    }
}

static void print_lengths(FILE *stream, int rank, const uint64_t *shape)
{
    for (int axis = 0; axis < rank; axis++)
        fprintf(stream, "%" PRIu64 ",", shape[axis]);
}

/* Prints a shape as a Python tuple, with the axes of a subarray appended. */
static void print_shape(FILE *stream, const struct npy_dtype *dtype, int rank,
                        const uint64_t *shape)
{
    fputc('(', stream);
    print_lengths(stream, rank, shape);
    for (; is_subarray(dtype); dtype = dtype->parts)
        print_lengths(stream, dtype->source->rank, dtype->source->shape);
    fputc(')', stream);
}

static void print_gap(FILE *stream, size_t size)
{
    if (size > 0)
        fprintf(stream, "('', '|V%zu'), ", size);
}

static void print_descr(FILE *stream, const struct npy_dtype *dtype);

static void print_field(FILE *stream, const char *name, const struct npy_dtype *dtype)
{
    fputs("('", stream);
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        fprintf(stream, *c < ' ' || *c == '\'' || *c == '\\' ? "\\x%02x" : "%c", *c);
    fputs("', ", stream);
    print_descr(stream, dtype);
    if (is_subarray(dtype)) {
        fputs(", ", stream);
        print_shape(stream, dtype, 0, NULL);
    }
    fputs("), ", stream);
}

static void print_descr(FILE *stream, const struct npy_dtype *dtype)
{
    while (is_subarray(dtype))
        dtype = dtype->parts;
    if (dtype->n_parts == 0) {
        char kind = kind_of(dtype->source);
        bool has_order = dtype->size > 1 && kind != 'S' && kind != 'V';
        fprintf(stream, "'%c%c%zu'",
                !has_order        ? '|'
                : HOST_BIG_ENDIAN ? '>'
                                  : '<',
                kind, dtype->size);
        return;
    }
    size_t end = 0;
    fputc('[', stream);
    for (size_t i = 0; i < dtype->n_parts; i++) {
        const struct npy_dtype *field = &dtype->parts[i];
        print_gap(stream, field->offset - end);
        print_field(stream, field_of(dtype->source, i).name, field);
        end = field->offset + field->size;
    }
    print_gap(stream, dtype->size - end);
    fputc(']', stream);
}

static void write_zeros(FILE *stream, size_t count)
{
    static const char zeros[4096];
    for (size_t n; (n = MIN(count, sizeof zeros)) > 0; count -= n)
        fwrite(zeros, 1, n, stream);
}

static void write_elements(FILE *stream, const struct npy_dtype *dtype, struct bytes elements);

static void write_element(FILE *stream, const struct npy_dtype *dtype, const char *element)
{
    size_t end = 0;
    if (dtype->source->type_class == H5C_CLASS_STRING) {
        struct bytes text = element_text(dtype->source, element);
        fwrite(text.data, 1, text.size, stream);
        end = text.size;
    }
    for (size_t i = 0; i < dtype->n_parts; i++) {
        const struct npy_dtype *part = &dtype->parts[i];
        const char *start = element + field_of(dtype->source, i).offset;
        write_zeros(stream, part->offset - end);
        write_elements(stream, part, (struct bytes){start, part->source->size});
        end = part->offset + part->size;
    }
    write_zeros(stream, dtype->size - end);
}

static void write_elements(FILE *stream, const struct npy_dtype *dtype, struct bytes elements)
{
    while (is_subarray(dtype))
        dtype = dtype->parts;
    if (dtype->is_verbatim && elements.size > 0)
        fwrite(elements.data, 1, elements.size, stream);
    else
        for (size_t at = 0; at < elements.size && !ferror(stream); at += dtype->source->size)
            write_element(stream, dtype, elements.data + at);
}

/* Version 2 allows a longer header, and version 3 has it in UTF-8. */
static int version_for(struct bytes dictionary)
{
    for (size_t i = 0; i < dictionary.size; i++)
        if (!isascii(dictionary.data[i]))
            return 3;
    return dictionary.size + ALIGNMENT > UINT16_MAX ? 2 : 1;
}

static void write_header(FILE *stream, struct bytes dictionary)
{
    int version = version_for(dictionary);
    size_t length_bytes = version == 1 ? 2 : 4, before = MAGIC_AND_VERSION_BYTES + length_bytes;
    size_t length = roundup(before + dictionary.size + 1, ALIGNMENT) - before;
    fprintf(stream, MAGIC "%c%c", version, 0);
    for (size_t i = 0; i < length_bytes; i++)
        fputc((int)(length >> 8 * i & 0xff), stream);
    fwrite(dictionary.data, 1, dictionary.size, stream);
    fprintf(stream, "%*s", (int)(length - dictionary.size), "\n");
}

bool npy_write(FILE *stream, const h5c_request *array, const struct npy_dtype *dtype)
{
    struct memory_text dictionary;
    fputs("{'descr': ", memory_text_open(&dictionary));
    print_descr(dictionary.stream, dtype);
    fputs(", 'fortran_order': False, 'shape': ", dictionary.stream);
    print_shape(dictionary.stream, dtype, array->result_rank, array->result_shape);
    fputs(", }", dictionary.stream);
    write_header(stream, memory_text_get(&dictionary));
    memory_text_close(&dictionary);
    write_elements(stream, dtype, (struct bytes){array->buffer, array->size});
    return !ferror(stream);
}
