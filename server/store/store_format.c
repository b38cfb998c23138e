#include "server/store/store_format.h"

#include <endian.h>

#include "proto/util/table.h"

#define MAGIC "H5CSTORE"
#define BUCKET_BYTES (2 * KIB) /* on average */
#define INDEX_OFFSET (STORE_HEADER_BYTES + RECORD_HEADER_BYTES)

struct store_header {
    char magic[8];
    uint32_t version, batch_size;
    uint64_t checksum;
};

struct __attribute__((packed)) record_start {
    struct record_key key;
    uint32_t body_size;
    int8_t status;
};

/* A bucket has a checksum of its own, so that a search need not read the rest of the file. */
struct index_entry {
    uint32_t offset, size;
    uint64_t checksum;
};

_Static_assert(sizeof(struct store_header) == STORE_HEADER_BYTES &&
                   sizeof(struct record_start) == RECORD_HEADER_BYTES,
               "the format fixes the sizes");

void batch_append(struct buffer *batch, const struct record *record)
{
    const struct answer *answer = &record->answer;
    struct record_start start = {record->key, htole32((uint32_t)answer->body.size),
                                 (int8_t)answer->status};
    if (!buffer_reserve(batch, sizeof start + answer->body.size))
        return;
    buffer_append(batch, &start, sizeof start);
    buffer_append(batch, answer->body.data, answer->body.size);
}

bool batch_take(struct bytes *batch, struct record *record)
{
    struct record_start start;
    if (batch->size < sizeof start)
        return false;
    memcpy(&start, batch->data, sizeof start);
    struct bytes body = {batch->data + sizeof start, le32toh(start.body_size)};
    if (body.size > batch->size - sizeof start || start.status > 0)
        return false;
    *record = (struct record){start.key, {.status = start.status, .body = body}};
    *batch = (struct bytes){body.data + body.size, batch->size - sizeof start - body.size};
    return true;
}

struct bytes batch_take_front(struct bytes *batch, size_t size)
{
    struct bytes whole = *batch, rest = *batch;
    for (struct record record; batch_take(&rest, &record) && whole.size - rest.size <= size;)
        *batch = rest;
    return (struct bytes){whole.data, whole.size - batch->size};
}

void store_format_header(struct bytes batch, char header[STORE_HEADER_BYTES])
{
    struct store_header fields = {{0},
                                  htole32(STORE_FORMAT_VERSION),
                                  htole32((uint32_t)batch.size),
                                  htole64(hash_bytes(batch.data, batch.size))};
    memcpy(fields.magic, MAGIC, sizeof fields.magic);
    memcpy(header, &fields, sizeof fields);
}

uint64_t store_format_room(uint64_t file_size)
{
    const uint64_t entry_size = sizeof(struct index_entry);
    return (file_size - INDEX_OFFSET - entry_size) * BUCKET_BYTES / (BUCKET_BYTES + entry_size);
}

static uint32_t bucket_of(const struct record_key *key, uint32_t n_buckets)
{
    uint32_t start;
    memcpy(&start, key->bytes, sizeof start);
    return le32toh(start) % n_buckets;
}

bool store_format_build(struct bytes batch, const char *name, struct buffer *file)
{
    uint32_t n_buckets = (uint32_t)(batch.size / BUCKET_BYTES + 1);
    uint32_t index_size = n_buckets * sizeof(struct index_entry), end = INDEX_OFFSET + index_size;
    char *bytes = buffer_reserve(file, end + batch.size);
    struct index_entry *index = bytes ? calloc(1, index_size) : NULL;
    if (!index)
        return false;
    struct record record;
    for (struct bytes rest = batch; batch_take(&rest, &record);)
        index[bucket_of(&record.key, n_buckets)].size +=
            RECORD_HEADER_BYTES + record.answer.body.size;
    for (uint32_t i = 0; i < n_buckets; i++)
        index[i].offset = end += index[i].size; /* the bucket's end: it is filled backwards */
    for (const char *at = batch.data; batch_take(&batch, &record); at = batch.data) {
        uint32_t size = (uint32_t)(batch.data - at);
        memcpy(bytes + (index[bucket_of(&record.key, n_buckets)].offset -= size), at, size);
    }
    for (struct index_entry *entry = index; entry < index + n_buckets; entry++)
        *entry = (struct index_entry){htole32(entry->offset), htole32(entry->size),
                                      htole64(hash_bytes(bytes + entry->offset, entry->size))};
    record.answer = (struct answer){.body = {(const char *)index, index_size}};
    memcpy(&record.key, name, sizeof record.key);
    file->size = STORE_HEADER_BYTES;
    batch_append(file, &record);
    free(index);
    file->size = end;
    store_format_header((struct bytes){bytes + STORE_HEADER_BYTES, end - STORE_HEADER_BYTES},
                        bytes);
    return true;
}

enum file_health store_format_parse(struct bytes file, const char *name, struct bytes *batch)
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
    if (le32toh(header.batch_size) != rest.size ||
        le64toh(header.checksum) != hash_bytes(rest.data, rest.size))
        return STORE_FILE_DAMAGED;
    *batch = batch_take_front(&rest, SIZE_MAX);
    if (batch->size > 0 && memcmp(batch->data, name, sizeof(struct record_key)) == 0)
        batch_take(batch, &(struct record){0});
    return rest.size == 0 ? STORE_FILE_SOUND : STORE_FILE_DAMAGED;
}

/* A daemon that knows of no indexes may have merged in another file's, so the key is the name. */
uint32_t store_format_count_buckets(int fd, const char *name)
{
    struct {
        struct store_header header;
        struct record_start index;
    } start;
    bool has_index = pread(fd, &start, INDEX_OFFSET, 0) == INDEX_OFFSET &&
                     le32toh(start.header.version) == STORE_FORMAT_VERSION &&
                     memcmp(&start.index.key, name, sizeof start.index.key) == 0;
    return has_index ? le32toh(start.index.body_size) / sizeof(struct index_entry) : 0;
}

bool store_format_read_bucket(int fd, uint32_t n_buckets, const struct record_key *key,
                              struct buffer *bucket)
{
    struct index_entry entry;
    off_t at = INDEX_OFFSET + bucket_of(key, n_buckets) * (off_t)sizeof entry;
    bucket->size = 0;
    if (pread(fd, &entry, sizeof entry, at) != sizeof entry ||
        le32toh(entry.size) > STORE_FILE_MAX_BYTES ||
        !buffer_reserve(bucket, le32toh(entry.size) + 1))
        return false;
    bucket->size = le32toh(entry.size);
    return pread(fd, bucket->data, bucket->size, le32toh(entry.offset)) == (ssize_t)bucket->size &&
           hash_bytes(bucket->data, bucket->size) == le64toh(entry.checksum);
}
