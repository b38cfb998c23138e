/*
 * The bytes of a store's file, which docs/store.md describes: a header with a checksum, and a run
 * of records. Runs are also how records pass between the parts of this folder. Nothing here trusts
 * its input.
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

void run_append(struct buffer *run, const struct record *record);
/* Takes the first record, whose body points into the run. False at the end, or at a broken one. */
bool run_take(struct bytes *run, struct record *record);
/* Takes as many whole records as fit into `size` bytes. */
struct bytes run_take_front(struct bytes *run, size_t size);

enum file_verdict {
    STORE_FILE_SOUND,
    STORE_FILE_DAMAGED,
    STORE_FILE_FOREIGN, /* of another version of the format */
};

void store_format_header(struct bytes run, char header[STORE_HEADER_BYTES]);
/* If the file is sound, `*run` is all of its records. */
enum file_verdict store_format_parse(struct bytes file, struct bytes *run);
