#include "server/store/store_format.h"

#include <endian.h>

#include "proto/util/table.h"

#define MAGIC "H5CSTORE"

struct store_header {
    char magic[8];
    uint32_t version, run_size;
    uint64_t checksum;
};

struct __attribute__((packed)) record_start {
    struct record_key key;
    uint32_t body_size;
    int8_t status;
};

_Static_assert(sizeof(struct store_header) == STORE_HEADER_BYTES &&
                   sizeof(struct record_start) == RECORD_HEADER_BYTES,
               "the format fixes the sizes");

void run_append(struct buffer *run, const struct record *record)
{
    const struct answer *answer = &record->answer;
    struct record_start start = {record->key, htole32((uint32_t)answer->body.size),
                                 (int8_t)answer->status};
    if (!buffer_reserve(run, sizeof start + answer->body.size))
        return;
    buffer_append(run, &start, sizeof start);
    buffer_append(run, answer->body.data, answer->body.size);
}

bool run_take(struct bytes *run, struct record *record)
{
    struct record_start start;
    if (run->size < sizeof start)
        return false;
    memcpy(&start, run->data, sizeof start);
    struct bytes body = {run->data + sizeof start, le32toh(start.body_size)};
    if (body.size > run->size - sizeof start || start.status > 0)
        return false;
    *record = (struct record){start.key, {.status = start.status, .body = body}};
    *run = (struct bytes){body.data + body.size, run->size - sizeof start - body.size};
    return true;
}

struct bytes run_take_front(struct bytes *run, size_t size)
{
    struct bytes whole = *run, rest = *run;
    for (struct record record; run_take(&rest, &record) && whole.size - rest.size <= size;)
        *run = rest;
    return (struct bytes){whole.data, whole.size - run->size};
}

void store_format_header(struct bytes run, char header[STORE_HEADER_BYTES])
{
    struct store_header fields = {{0},
                                  htole32(STORE_FORMAT_VERSION),
                                  htole32((uint32_t)run.size),
                                  htole64(hash_bytes(run.data, run.size))};
    memcpy(fields.magic, MAGIC, sizeof fields.magic);
    memcpy(header, &fields, sizeof fields);
}

enum file_verdict store_format_parse(struct bytes file, struct bytes *run)
{
    struct store_header header;
    if (file.size < sizeof header)
        return STORE_FILE_DAMAGED;
    memcpy(&header, file.data, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0)
        return STORE_FILE_DAMAGED;
    if (le32toh(header.version) != STORE_FORMAT_VERSION)
        return STORE_FILE_FOREIGN;
    struct bytes rest = {file.data + sizeof header, file.size - sizeof header};
    if (le32toh(header.run_size) != rest.size ||
        le64toh(header.checksum) != hash_bytes(rest.data, rest.size))
        return STORE_FILE_DAMAGED;
    *run = run_take_front(&rest, SIZE_MAX);
    return rest.size == 0 ? STORE_FILE_SOUND : STORE_FILE_DAMAGED;
}
