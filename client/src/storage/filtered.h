/* Reads one filtered chunk: from where it is kept decoded, by its blocks, or whole. */
#pragma once

#include "client/src/storage/chunk_round.h"

int read_filtered_chunk(struct chunk_reader *reader, const struct chunk *chunk);
/* Decodes a chunk that the program is expected to read next. That read reports any failure. */
void decode_chunk_ahead(struct chunk_reader *reader, const struct chunk *chunk);
