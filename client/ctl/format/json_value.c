#include "client/ctl/format/json_value.h"

#include <inttypes.h>
#include <math.h>

#include "client/ctl/format/notation.h"
#include "proto/util/text.h"

void json_put(json_t *object, const char *key, json_t *value)
{
    require_memory(json_object_set_new(object, key, value) == 0);
}

void json_push(json_t *array, json_t *value)
{
    require_memory(json_array_append_new(array, value) == 0);
}

static json_t *finish_string(struct memory_text *text)
{
    struct bytes printed = memory_text_get(text);
    json_t *string = json_stringn(printed.data, printed.size);
    memory_text_close(text);
    return allocated(string);
}

static json_t *from_text(struct bytes text)
{
    json_t *string = json_stringn(text.data, text.size);
    if (string)
        return string;
    struct memory_text escaped;
    text_print(memory_text_open(&escaped), text, "\\");
    return finish_string(&escaped);
}

json_t *json_from_text(const char *text)
{
    return from_text(bytes_of_text(text));
}

static json_t *json_from_bytes(struct bytes bytes)
{
    struct memory_text hex;
    const h5c_datatype opaque = {.type_class = H5C_CLASS_OPAQUE, .size = bytes.size};
    value_print(memory_text_open(&hex), &opaque, bytes.data);
    return finish_string(&hex);
}

void json_put_name(json_t *object, const char *key, const char *bytes_key, const char *name)
{
    json_t *text = json_from_text(name);
    bool is_escaped = strcmp(json_string_value(text), name) != 0;
    json_put(object, key, text);
    if (is_escaped)
        json_put(object, bytes_key, json_from_bytes(bytes_of_text(name)));
}

void json_print(FILE *stream, const json_t *value, size_t flags)
{
    char *text = allocated(json_dumps(value, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)));
    fprintf(stream, "%s\n", text);
    free(text);
}

json_t *json_from_unsigned(uint64_t value)
{
    return value > INT64_MAX ? json_sprintf("%" PRIu64, value) : json_integer((json_int_t)value);
}

json_t *json_from_lengths(size_t count, const uint64_t *lengths)
{
    json_t *list = allocated(json_array());
    for (size_t i = 0; i < count; i++)
        json_push(list, lengths[i] == UINT64_MAX ? json_null() : json_from_unsigned(lengths[i]));
    return list;
}

static json_t *from_integer(const h5c_datatype *type, const char *element)
{
    uint64_t bits = element_bits(type, element);
    return element_is_negative(type, element) ? json_integer((json_int_t)bits)
                                              : json_from_unsigned(bits);
}

static json_t *from_float(const h5c_datatype *type, const char *element)
{
    long double value = element_float(type, element);
    if (isnan(value))
        return json_string("NaN");
    if (isinf(value))
        return json_string(value < 0 ? "-Infinity" : "Infinity");
    return (double)value == value ? json_real((double)value)
                                  : json_string(number_format(type, element).text);
}

static json_t *from_enum(const h5c_datatype *type, const char *element)
{
    const char *name = element_name(type, element);
    if (!name)
        return from_integer(type, element);
    return is_boolean(type) ? json_boolean(*element) : json_from_text(name);
}

static json_t *from_region(const h5c_reference *reference)
{
    size_t rank = (size_t)reference->rank;
    const uint64_t *corner = reference->coordinates;
    json_t *list = allocated(json_array());
    for (size_t i = 0; i < reference->count; i++, corner += rank) {
        json_t *part = json_from_lengths(rank, corner);
        if (reference->region == H5C_REGION_BLOCKS) {
            corner += rank;
            part = json_pack("[oo]", part, json_from_lengths(rank, corner));
        }
        json_push(list, part);
    }
    return list;
}

static json_t *from_reference(const h5c_reference *reference)
{
    if (!reference->path)
        return json_null();
    json_t *object = allocated(json_object());
    json_put(object, "path", json_from_text(reference->path));
    if (reference->file)
        json_put(object, "file", json_from_text(reference->file));
    if (reference->attribute)
        json_put(object, "attribute", json_from_text(reference->attribute));
    if (reference->region == H5C_REGION_ALL)
        json_put(object, "all", json_true());
    else if (reference->region != H5C_REGION_NONE)
        json_put(object, reference->region == H5C_REGION_BLOCKS ? "blocks" : "points",
                 from_region(reference));
    return object;
}

static json_t *from_elements(const h5c_datatype *type, const char *elements, int rank,
                             const uint64_t *shape);

static json_t *from_compound(const h5c_datatype *type, const char *element)
{
    json_t *object = allocated(json_object());
    for (size_t i = 0; i < type->n_members; i++) {
        const h5c_member *member = &type->members[i];
        json_t *key = json_from_text(member->name);
        json_put(object, json_string_value(key),
                 from_elements(member->type, element + member->offset, 0, NULL));
        json_decref(key);
    }
    return object;
}

static json_t *from_element(const h5c_datatype *type, const char *element)
{
    switch (type->type_class) {
    case H5C_CLASS_FLOAT:
        return from_float(type, element);
    case H5C_CLASS_ENUM:
        return from_enum(type, element);
    case H5C_CLASS_COMPLEX:
        return json_pack("{soso}", "r", from_float(type->base, element), "i",
                         from_float(type->base, element + type->base->size));
    case H5C_CLASS_OPAQUE:
        return json_from_bytes((struct bytes){element, type->size});
    case H5C_CLASS_FIXED_STRING:
    case H5C_CLASS_STRING:
        return from_text(element_text(type, element));
    case H5C_CLASS_COMPOUND:
        return from_compound(type, element);
    case H5C_CLASS_ARRAY:
        return from_elements(type->base, element, type->rank, type->shape);
    case H5C_CLASS_SEQUENCE:
        return from_elements(type->base, element_sequence(element).items, 1,
                             &(uint64_t){element_sequence(element).length});
    case H5C_CLASS_REFERENCE:
        return from_reference(element_pointer(element));
    default:
        return from_integer(type, element);
    }
}

static json_t *from_elements(const h5c_datatype *type, const char *elements, int rank,
                             const uint64_t *shape)
{
    if (rank == 0)
        return from_element(type, elements);
    uint64_t step = type->size;
    multiply_all(&step, shape + 1, rank - 1);
    json_t *list = allocated(json_array());
    for (uint64_t i = 0; step > 0 && i < shape[0]; i++)
        json_push(list, from_elements(type, elements + i * step, rank - 1, shape + 1));
    return list;
}

json_t *json_from_array(const h5c_request *array)
{
    return array->is_null ? json_null()
                          : from_elements(array->datatype, array->buffer, array->result_rank,
                                          array->result_shape);
}
