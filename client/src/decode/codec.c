#include "client/src/decode/codec.h"

#include <dlfcn.h>

static bool take_big_endian(struct bytes *in, size_t width, uint64_t *number)
{
    if (in->size < width)
        return false;
    *number = 0;
    for (size_t i = 0; i < width; i++)
        *number = *number << 8 | (unsigned char)in->data[i];
    *in = (struct bytes){in->data + width, in->size - width};
    return true;
}

int take_blocks_header(struct bytes *in, size_t room_size, size_t *size, size_t *block_size)
{
    uint64_t whole, block;
    if (!take_big_endian(in, 8, &whole) || !take_big_endian(in, 4, &block))
        return fail_cut_short();
    if (whole > room_size)
        return fail_too_large();
    *size = whole;
    *block_size = block;
    return H5C_OK;
}

int take_block(struct bytes *in, struct bytes *block)
{
    uint64_t size;
    if (!take_big_endian(in, 4, &size) || size > in->size)
        return fail_cut_short();
    *block = (struct bytes){in->data, size};
    *in = (struct bytes){in->data + size, in->size - size};
    return H5C_OK;
}

/* Takes no lock, which a fork could leave held: threads that race find the same address. */
void *late_function_find(struct late_function *function)
{
    if (function->address)
        return function->address;
    void *library = dlopen(function->soname, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return NULL;
    void *address = dlsym(library, function->name);
    dlclose(library);
    function->address = address;
    return address;
}
