#include "server/worker/hdf5/read_log.h"

#include "proto/util/table.h"
#include "server/worker/runtime/heartbeat.h"

#define SHORT_LOG_BLOCKS 256
#define SHORT_LOG_BYTES MIB
/* A small metadata cache makes libhdf5 read the same few blocks again and again. */
#define BLOCKS_SEARCHED SHORT_LOG_BLOCKS

void read_log_add(struct read_log *log, const void *block, size_t size, uint64_t offset)
{
    struct logged_block added = {offset, size, hash_bytes(block, size)};
    for (size_t i = 0; i < MIN(log->blocks.count, BLOCKS_SEARCHED); i++)
        if (log->blocks.items[i].offset == offset &&
            memcmp(&log->blocks.items[i], &added, sizeof added) == 0)
            return;
    vector_push(&log->blocks, added);
    log->bytes += size;
}

bool read_log_holds(const struct read_log *log, int fd)
{
    struct buffer room = {0};
    bool holds = !log->blocks.failed;
    for (size_t i = 0; holds && i < log->blocks.count; i++) {
        heartbeat_turn_to(NO_QUESTION);
        holds = logged_block_holds(&log->blocks.items[i], fd, &room);
    }
    buffer_deinit(&room);
    return holds;
}

bool read_log_is_short(const struct read_log *log)
{
    return log->blocks.count <= SHORT_LOG_BLOCKS && log->bytes <= SHORT_LOG_BYTES;
}

void read_log_deinit(struct read_log *log)
{
    vector_deinit(&log->blocks);
}
