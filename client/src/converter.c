#include "client/src/converter.h"

#include <string.h>

#define BLOCK_BYTES 4096

struct converter converter_copying(size_t size)
{
    return (struct converter){.from_size = size, .to_size = size, .is_copy = true};
}

bool converter_init(struct converter *converter, const h5c_datatype *from, const h5c_datatype *to)
{
    bool same = from->number == to->number;
    bool swaps = from->size > 1 && from->big_endian != to->big_endian;
    *converter = (struct converter){
        .from_size = from->size,
        .to_size = to->size,
        .is_copy = same && !swaps,
        .swaps = swaps,
        .conversion = same ? NULL : numbers_conversion(from->number, to->number),
    };
    /* libhdf5 1.10 takes these for a change of byte order alone, and later versions clamp. */
    if (swaps && from->size == to->size && from->is_signed != to->is_signed)
        return false;
    return same || converter->conversion;
}

static inline void copy_each(char *to, size_t to_step, const char *from, size_t from_step,
                             size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

static void copy(char *to, size_t to_step, const char *from, size_t from_step, size_t count,
                 size_t size)
{
    /* With a constant size, memcpy is one instruction. */
    if (count > 1 && to_step == size && from_step == size)
        memcpy(to, from, count * size);
    else if (size == 1)
        copy_each(to, to_step, from, from_step, count, 1);
    else if (size == 2)
        copy_each(to, to_step, from, from_step, count, 2);
    else if (size == 4)
        copy_each(to, to_step, from, from_step, count, 4);
    else if (size == 8)
        copy_each(to, to_step, from, from_step, count, 8);
    else
        copy_each(to, to_step, from, from_step, count, size);
}

/* Packs, swaps, converts and spreads, as far as each is needed. */
static bool convert_block(const struct converter *converter, char *to, size_t to_step,
                          const char *from, size_t from_step, size_t count)
{
    _Alignas(32) char packed[BLOCK_BYTES], swapped[BLOCK_BYTES];
    char *target = to_step == converter->to_size ? to : NULL;
    bool sure = true;
    if (from_step != converter->from_size) {
        copy(packed, converter->from_size, from, from_step, count, converter->from_size);
        from = packed;
    }
    if (converter->swaps) {
        char *result = target && !converter->conversion ? target : swapped;
        numbers_swap(result, from, count, converter->from_size);
        from = result;
    }
    if (converter->conversion) {
        char *result = target ? target : from == packed ? swapped : packed;
        sure = converter->conversion(result, from, count, converter->swaps);
        from = result;
    }
    if (!target)
        copy(to, to_step, from, converter->to_size, count, converter->to_size);
    return sure;
}

int converter_run(const struct converter *converter, char *to, size_t to_step, const char *from,
                  size_t from_step, size_t count)
{
    if (converter->is_copy) {
        copy(to, to_step, from, from_step, count, converter->to_size);
        return H5C_OK;
    }
    const size_t block = BLOCK_BYTES / sizeof(long double);
    for (size_t done = 0; done < count; done += block)
        if (!convert_block(converter, to + done * to_step, to_step, from + done * from_step,
                           from_step, MIN(block, count - done)))
            return STATUS_SERVE;
    return H5C_OK;
}
