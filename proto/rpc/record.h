/*
 * A record is an answer under a key that means the same to every daemon on every host. The key is a
 * hash of the file's version and of the question, so it gives no name away. Device numbers differ
 * between hosts, and the file's fingerprint takes their place. A record table is a catalog that
 * has keys for questions, and so can span files.
 */
#pragma once

#include "proto/rpc/catalog.h"

#define FINGERPRINT_BYTES (4 * KIB)
#define MOST_RECORD_TABLES 32 /* for one user */

struct record_key {
    char bytes[16];
};

/* Never 0. `head` is the start of the file; `volume` tells file systems apart. */
uint64_t record_fingerprint(struct bytes head, uint64_t volume);
/* The expected stamp must have a fingerprint. */
struct record_key record_key_of(const struct expected_stamp *expected, struct bytes question);

/* catalog_find in a revocable segment. The body is put in `copy`, which may hold the question. */
bool catalog_copy_out(struct bytes catalog, struct bytes question, struct buffer *copy,
                      struct answer *answer);

/* Whether the version's keys hold beyond this mount, and so may be written down. */
static inline bool record_keys_last(const struct expected_stamp *expected)
{
    return !expected->stamp.mount && !(expected->traits & (FS_IMAGE | FS_MADE_UP_STAMPS));
}

static inline struct bytes record_key_bytes(const struct record_key *key)
{
    return (struct bytes){key->bytes, sizeof key->bytes};
}
