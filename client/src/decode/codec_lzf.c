/* Filter 32000: a bare LZF stream. */
#include <errno.h>
#include <limits.h>
#include <lzf.h>

#include "client/src/decode/codec.h"

/* Loaded on first use: Debian has no liblzf.a, so linking it would break static builds. */
static struct late_function library = {.soname = "liblzf.so.1", .name = "lzf_decompress"};

int undo_lzf(struct stage *stage)
{
    /* liblzf reads the first byte before it looks at the size. */
    if (stage->in.size == 0)
        return fail_cut_short();
    __typeof__(lzf_decompress) *decompress = late_function_find(&library);
    if (!decompress || stage->in.size > UINT_MAX)
        return STATUS_SERVE;
    size_t size = decompress(stage->in.data, (unsigned)stage->in.size, stage->room,
                             (unsigned)MIN(stage->room_size, UINT_MAX));
    if (size == 0)
        return errno == E2BIG ? fail_too_large() : fail_damaged("LZF");
    stage->out = (struct bytes){stage->room, size};
    return H5C_OK;
}
