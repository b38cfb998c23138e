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
/* The largest answer that is sent without being asked for. A page of chunk addresses fits. */
#define SMALL_ANSWER_BYTES (5 * KIB)

/* All zeros is an empty builder. */
struct catalog_builder {
    struct buffer bytes;
    uint64_t n_answers;
};

void catalog_append(struct catalog_builder *builder, struct bytes question,
                    const struct answer *answer);
/* What the catalog would come to now, at most. */
uint64_t catalog_size(const struct catalog_builder *builder);
/* Drops repeated questions, and returns the builder's memory: no bytes if it is empty or failed. */
struct bytes catalog_finish(struct catalog_builder *builder);
void catalog_reset(struct catalog_builder *builder);

/* Is safe on a malformed catalog. The answer's body points into the catalog. */
bool catalog_find(struct bytes catalog, struct bytes question, struct answer *answer);
/* Iterates over the records, which must end the catalog. `*at` starts at 0. False at the end. */
bool catalog_next(struct bytes catalog, uint64_t *at, struct bytes *question,
                  struct answer *answer);
