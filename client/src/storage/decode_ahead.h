/* Where a program reads chunks in order, its idle processors decode the next ones meanwhile. */
#pragma once

#include "client/src/storage/chunk_round.h"

#define MOST_CHUNKS_AHEAD 64

/* Notes the round's place in the dataset. Returns how many chunks have been read in order. */
uint64_t decode_ahead_note(const struct chunk_round *round);
/* Appends up to MOST_CHUNKS_AHEAD chunks to a round that was missed, if that is likely to pay. */
void decode_ahead_extend(struct chunk_round *round, uint64_t n_in_order);
