#include "client/ctl/npy.h"

#include <ctype.h>

#include "client/ctl/memory_text.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_AND_VERSION_BYTES (sizeof MAGIC - 1 + 2)
#define ALIGNMENT 64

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

bool npy_write(FILE *stream, const struct array *array, const struct npy_dtype *dtype)
{
    struct memory_text dictionary;
    fputs("{'descr': ", memory_text_open(&dictionary));
    npy_dtype_print_descr(dictionary.stream, dtype);
    fputs(", 'fortran_order': False, 'shape': ", dictionary.stream);
    npy_dtype_print_shape(dictionary.stream, dtype, array->rank, array->shape);
    fputs(", }", dictionary.stream);
    write_header(stream, memory_text_get(&dictionary));
    memory_text_close(&dictionary);
    npy_dtype_write(stream, dtype, array->elements);
    return !ferror(stream);
}
