#include "proto/model/logged_block.h"

#include <errno.h>
#include <unistd.h>

#include "proto/util/table.h"

bool logged_block_holds(const struct logged_block *block, int fd, struct buffer *room)
{
    char *bytes = buffer_reserve(room, block->size);
    ssize_t n =
        bytes ? TEMP_FAILURE_RETRY(pread(fd, bytes, block->size, (off_t)block->offset)) : -1;
    if (n < 0)
        return false;
    memset(bytes + n, 0, block->size - (size_t)n);
    return hash_bytes(bytes, block->size) == block->hash;
}
