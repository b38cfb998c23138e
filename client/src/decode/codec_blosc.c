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
 * Unlike blosc_decompress, these functions take no global lock and ignore the environment. */
static struct late_function library = {.soname = "libblosc.so.1", .name = "blosc_decompress_ctx"};
static struct late_function item_library = {.soname = "libblosc.so.1", .name = "blosc_getitem"};

static int take_header(const struct stage *stage, struct header *header)
{
    if (stage->in.size < sizeof *header)
        return fail_cut_short();
    memcpy(header, stage->in.data, sizeof *header);
    if (header->version != BLOSC_VERSION_FORMAT || header->flags & FLAG_RESERVED)
        return STATUS_SERVE;

    /* libblosc is not told the size of its input, and takes the header's numbers as signed. */
    header->size = le32toh(header->size);
    header->block_size = le32toh(header->block_size);
    header->stored_size = le32toh(header->stored_size);
    if (header->stored_size > stage->in.size)
        return fail_cut_short();
    if (header->size > stage->room_size)
        return fail_too_large();
    if (header->size > BLOSC_MAX_BUFFERSIZE || header->stored_size > INT_MAX ||
        header->stored_size < sizeof *header)
        return fail_damaged("Blosc");
    return H5C_OK;
}

size_t measure_blosc_blocks(const struct stage *stage)
{
    struct header header;
    bool has_items = take_header(stage, &header) == H5C_OK && header.width > 0 &&
                     header.size % header.width == 0 && !(header.flags & BLOSC_MEMCPYED);
    return has_items && header.block_size < header.size ? header.block_size : 0;
}

/* libblosc counts in items of the header's width, which need not be the dataset's. */
static int decompress_wanted(const struct stage *stage, const struct header *header, int *result)
{
    __typeof__(blosc_getitem) *get = late_function_find(&item_library);
    struct span wanted = {stage->wanted.start, MIN(stage->wanted.end, header->size)};
    if (!get || wanted.start >= wanted.end)
        return get ? H5C_OK : STATUS_SERVE;
    size_t first = wanted.start / header->width, n = divide_up(wanted.end, header->width) - first;
    size_t size = n * header->width;
    char *items = size == span_size(wanted)
                      ? stage->room
                      : spares_fit(stage->decoder->spares, &stage->decoder->block, size);
    if (!items)
        return FAIL_NO_MEMORY();
    int n_bytes = get(stage->in.data, (int)first, (int)n, items);
    if (n_bytes != (int)size)
        *result = MIN(n_bytes, -1);
    else if (items != stage->room)
        memcpy(stage->room, items + wanted.start % header->width, span_size(wanted));
    return H5C_OK;
}

int undo_blosc(struct stage *stage)
{
    struct header header;
    int rc = take_header(stage, &header);
    if (rc)
        return rc;
    int result = (int)header.size;
    __typeof__(blosc_decompress_ctx) *decompress = late_function_find(&library);
    if (!decompress)
        return STATUS_SERVE;
    if (span_size(stage->wanted) == stage->room_size)
        result = decompress(stage->in.data, stage->room, header.size, 1);
    else if ((rc = decompress_wanted(stage, &header, &result)))
        return rc;
    if (result == UNKNOWN_CODEC || result == UNKNOWN_CODEC_VERSION)
        return STATUS_SERVE;
    if (result != (int)header.size)
        return fail_damaged("Blosc");
    stage->out = (struct bytes){stage->room, header.size};
    return H5C_OK;
}
