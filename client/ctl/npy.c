#include "client/ctl/npy.h"

#include <inttypes.h>

#define MAGIC "\x93NUMPY\x01\x00"
#define MAGIC_BYTES (sizeof MAGIC - 1)
#define ALIGNMENT 64
#define DICTIONARY_MAX_BYTES (128 + H5C_MAX_RANK * sizeof "18446744073709551615, ")

const char *npy_obstacle(const struct array *array)
{
    return array->is_null ? "it has a null dataspace, with no shape and no elements" : NULL;
}

static size_t describe(const struct array *array, char text[static DICTIONARY_MAX_BYTES])
{
    const h5c_datatype *type = array->type;
    const char *order = type->size == 1 ? "|" : HOST_BIG_ENDIAN ? ">" : "<";
    const char *kind = type->type_class == H5C_CLASS_FLOAT ? "f" : type->is_signed ? "i" : "u";
    char *end = text;
    end += sprintf(end, "{'descr': '%s%s%zu', 'fortran_order': False, 'shape': (", order, kind,
                   type->size);
    for (int axis = 0; axis < array->rank; axis++)
        end += sprintf(end, "%s%" PRIu64, axis ? ", " : "", array->shape[axis]);
    end += sprintf(end, "%s), }", array->rank == 1 ? "," : "");
    return (size_t)(end - text);
}

bool npy_write(FILE *stream, const struct array *array)
{
    char dictionary[DICTIONARY_MAX_BYTES];
    size_t before = MAGIC_BYTES + sizeof(uint16_t);
    size_t length = roundup(before + describe(array, dictionary) + 1, ALIGNMENT) - before;

    fwrite(MAGIC, 1, MAGIC_BYTES, stream);
    fputc((int)(length & 0xff), stream);
    fputc((int)(length >> 8), stream);
    fprintf(stream, "%-*s\n", (int)length - 1, dictionary);
    if (array->elements.size > 0)
        fwrite(array->elements.data, 1, array->elements.size, stream);
    return !ferror(stream);
}
