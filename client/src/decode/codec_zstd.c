/* Filter 32015: a Zstandard frame. */
#include <zstd.h>
#include <zstd_errors.h>

#include "client/src/decode/codec.h"

static int expand(struct decoder *decoder, struct bytes in, char *to, size_t room_size,
                  size_t *size)
{
    if (!decoder->zstd && !(decoder->zstd = ZSTD_createDCtx()))
        return FAIL_NO_MEMORY();
    *size = ZSTD_decompressDCtx(decoder->zstd, to, room_size, in.data, in.size);
    switch (ZSTD_getErrorCode(*size)) {
    case ZSTD_error_no_error:
        return H5C_OK;
    case ZSTD_error_dstSize_tooSmall:
        return fail_too_large();
    case ZSTD_error_memory_allocation:
        return FAIL_NO_MEMORY();
    case ZSTD_error_version_unsupported:
    case ZSTD_error_frameParameter_unsupported:
        return STATUS_SERVE;
    case ZSTD_error_checksum_wrong:
        return FAIL(H5C_ERR_CORRUPT, "its Zstandard checksum is wrong");
    default:
        return fail_damaged("Zstandard");
    }
}

int expand_zstd_block(struct decoder *decoder, struct bytes block, char *to, size_t size)
{
    size_t expanded;
    int rc = expand(decoder, block, to, size, &expanded);
    return rc == H5C_OK && expanded != size ? fail_damaged("Zstandard") : rc;
}

int undo_zstd(struct stage *stage)
{
    stage->out.data = stage->room;
    return expand(stage->decoder, stage->in, stage->room, stage->room_size, &stage->out.size);
}
