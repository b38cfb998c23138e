/*
 * A catalog is the one form in which many answers travel. It is laid out to be searched where it
 * lies. Numbers are native and 32 bits wide: the number of slots, which is a power of two, then
 * the slots, then the records. A slot is a record's offset, or zero. A search starts at the slot
 * that the question's hash picks, and goes on to the first empty one. A record is the size of the
 * question, the size of the body, the status, the question and the body.
 */
#pragma once

#include "proto/rpc/message.h"

#define CATALOG_MAX_BYTES (2 * GIB)
/* No larger answer is sent on a guess. A page of chunk addresses is smaller. */
#define SMALL_ANSWER_BYTES (5 * KIB)

/* What a catalog of this many answers takes, if their questions and bodies have `content` bytes. */
uint64_t catalog_size(uint64_t n_answers, uint64_t content);

/* Fills zeroed memory of that size, for a caller that knows all its answers beforehand. */
struct catalog_writer {
    char *bytes;
    size_t used;
};

struct catalog_writer catalog_start(void *bytes, uint64_t n_answers);
/* Leaves out a question that is there already, so `used` may end up short of the size. */
void catalog_add(struct catalog_writer *writer, struct bytes question, const struct answer *answer);

/* Collects answers whose number is not known beforehand. All zeros is an empty builder. */
struct catalog_builder {
    struct buffer bytes;
    uint64_t n_answers;
};

void catalog_append(struct catalog_builder *builder, struct bytes question,
                    const struct answer *answer);
/* Returns the catalog, in the builder's memory: no bytes if it is empty, or memory ran out. */
struct bytes catalog_finish(struct catalog_builder *builder);
void catalog_reset(struct catalog_builder *builder);

/* Trusts nothing in the catalog. The answer's body points into it. */
bool catalog_find(struct bytes catalog, struct bytes question, struct answer *answer);
/* Iterates over a catalog with no spare bytes. `*at` starts at 0. False at the end. */
bool catalog_next(struct bytes catalog, uint64_t *at, struct bytes *question,
                  struct answer *answer);
