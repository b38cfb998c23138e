/* Filter 32004: blocks of LZ4, of which those that did not shrink are stored as they are. */
#include <limits.h>
#include <lz4.h>
#include <string.h>

#include "client/src/decode/codec.h"

int expand_lz4_block(struct decoder *decoder, struct bytes block, char *to, size_t size)
{
    (void)decoder;
    if (block.size > INT_MAX || size > LZ4_MAX_INPUT_SIZE ||
        LZ4_decompress_safe(block.data, to, (int)block.size, (int)size) != (int)size)
        return fail_damaged("LZ4");
    return H5C_OK;
}

int undo_lz4(struct stage *stage)
{
    struct bytes in = stage->in, block;
    size_t size, block_size;
    int rc = take_blocks_header(&in, stage->room_size, &size, &block_size);
    if (rc)
        return rc;
    if (block_size == 0)
        return fail_damaged("LZ4");
    for (size_t done = 0, n; rc == H5C_OK && done < size; done += n) {
        n = MIN(block_size, size - done);
        rc = take_block(&in, &block);
        if (rc == H5C_OK && block.size == n)
            memcpy(stage->room + done, block.data, n);
        else if (rc == H5C_OK)
            rc = expand_lz4_block(stage->decoder, block, stage->room + done, n);
    }
    stage->out = (struct bytes){stage->room, size};
    return rc;
}
