/* Filter 32001: a Blosc 1 buffer. */
#include <blosc.h>
#include <endian.h>
#include <string.h>

#include "client/src/decode/codec.h"

#define FLAG_RESERVED 0x08
/* What libblosc returns for an inner codec, or a version of one, that it lacks. */
#define UNKNOWN_CODEC (-5)
#define UNKNOWN_CODEC_VERSION (-9)

struct header {
    uint8_t version, codec_version, flags, width;
    uint32_t size, block_size, stored_size; /* little-endian */
};

_Static_assert(sizeof(struct header) == BLOSC_MIN_HEADER_LENGTH, "the header has no padding");

/* Loaded on first use, as libblosc needs libstdc++, which adds a millisecond to a program's start.
 * Unlike blosc_decompress, this function takes no global lock and ignores the environment. */
static struct late_function library = {.soname = "libblosc.so.1", .name = "blosc_decompress_ctx"};

int undo_blosc(struct stage *stage)
{
    struct header header;
    if (stage->in.size < sizeof header)
        return fail_cut_short();
    memcpy(&header, stage->in.data, sizeof header);
    if (header.version != BLOSC_VERSION_FORMAT || header.flags & FLAG_RESERVED)
        return STATUS_SERVE;

    /* libblosc is not told the size of its input, and takes the header's numbers as signed. */
    size_t size = le32toh(header.size), stored_size = le32toh(header.stored_size);
    if (stored_size > stage->in.size)
        return fail_cut_short();
    if (size > stage->room_size)
        return fail_too_large();
    if (size > BLOSC_MAX_BUFFERSIZE || stored_size > INT_MAX || stored_size < sizeof header)
        return fail_damaged("Blosc");

    __typeof__(blosc_decompress_ctx) *decompress = late_function_find(&library);
    if (!decompress)
        return STATUS_SERVE;
    int result = decompress(stage->in.data, stage->room, size, 1);
    if (result == UNKNOWN_CODEC || result == UNKNOWN_CODEC_VERSION)
        return STATUS_SERVE;
    if (result != (int)size)
        return fail_damaged("Blosc");
    stage->out = (struct bytes){stage->room, size};
    return H5C_OK;
}
