#include "proto/rpc/newest_chunks.h"

#include "proto/rpc/message.h"

void newest_chunks_encode(struct buffer *out, const struct newest_chunks *newest)
{
    encode_array(out, 3);
    encode_uint(out, newest->first);
    encode_bytes(out, newest->addresses, newest->n_chunks * sizeof *newest->addresses);
    encode_bytes(out, newest->blocks, newest->n_blocks * sizeof *newest->blocks);
}

/* Returns the number of items. */
static size_t decode_items(struct cursor *in, void *items, size_t item_size, size_t most)
{
    struct bytes bytes = decode_bytes(in);
    size_t n = bytes.size / item_size;
    if (!cursor_require(in, n > 0 && n <= most && bytes.size % item_size == 0))
        return 0;
    memcpy(items, bytes.data, bytes.size);
    return n;
}

bool newest_chunks_parse(struct bytes body, struct newest_chunks *newest)
{
    struct parser parser = {0};
    struct cursor in = parser_start(&parser, body, REQUEST_MAX_VALUES);
    newest->first = decode_uint(&in, INT64_MAX);
    newest->n_chunks =
        decode_items(&in, newest->addresses, sizeof *newest->addresses, NEWEST_MAX_CHUNKS);
    newest->n_blocks = decode_items(&in, newest->blocks, sizeof *newest->blocks, NEWEST_MAX_BLOCKS);
    for (size_t i = 0; i < newest->n_blocks; i++)
        cursor_require(&in, newest->blocks[i].size <= NEWEST_MAX_BLOCK_BYTES);
    bool is_valid = parser_status(&parser) == H5C_OK;
    parser_deinit(&parser);
    return is_valid;
}
