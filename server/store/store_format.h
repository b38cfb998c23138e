/*
 * The bytes of a store's file, which docs/daemon.md describes: a header with a checksum, and a
 * batch of records, the first of which may be an index of the others. Batches are also how records
 * pass between the parts of this folder. Nothing here trusts its input.
 */
#pragma once

#include "proto/rpc/record.h"

#define STORE_FORMAT_VERSION 1
#define STORE_HEADER_BYTES 24
#define RECORD_HEADER_BYTES 21
#define STORE_FILE_MAX_BYTES (4 * MIB)

struct record {
    struct record_key key;
    struct answer answer;
};

void batch_append(struct buffer *batch, const struct record *record);
/* Takes the first record, whose body points into the batch. False at the end, or if it is broken.
 */
bool batch_take(struct bytes *batch, struct record *record);
/* Takes as many whole records as fit into `size` bytes. */
struct bytes batch_take_front(struct bytes *batch, size_t size);

enum file_health {
    STORE_FILE_SOUND,
    STORE_FILE_DAMAGED,
    STORE_FILE_FOREIGN, /* of another version of the format */
};

void store_format_header(struct bytes batch, char header[STORE_HEADER_BYTES]);
/* The most bytes of records that fit into a file of this size, beside its header and index. */
uint64_t store_format_room(uint64_t file_size);
/* Makes a whole file, with an index, in an empty buffer. `name` has at least 16 characters. */
bool store_format_build(struct bytes batch, const char *name, struct buffer *file);
/* If the file is sound, `*batch` is all of its records but the index. */
enum file_health store_format_parse(struct bytes file, const char *name, struct bytes *batch);
/* The number of buckets in the index of an open file, or 0 if it has no index. */
uint32_t store_format_count_buckets(int fd, const char *name);
/* Replaces `bucket` with the batch that would hold the key. False if the file is damaged. */
bool store_format_read_bucket(int fd, uint32_t n_buckets, const struct record_key *key,
                              struct buffer *bucket);
