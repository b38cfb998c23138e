/*
 * Chunk decoding. The parts of the input are a chunked layout, the skipped filters, and a stored
 * chunk. The compression libraries are not instrumented, so guard pages watch them.
 */
#include <string.h>
#include <sys/mman.h>

#include "client/src/decode/codec.h"
#include "proto/util/table.h"
#include "tests/fuzz/fuzz.h"

#define ROOM_BYTES (64 * KIB)

/* Room for `size` bytes, which ends where a page that cannot be touched begins. */
static char *before_guard(char **room, size_t size)
{
    if (!*room) {
        char *all = mmap(NULL, 3 * ROOM_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(all != MAP_FAILED);
        *room = all + ROOM_BYTES;
        CHECK(mprotect(*room, ROOM_BYTES, PROT_READ | PROT_WRITE) == 0);
    }
    return *room + ROOM_BYTES - size;
}

/* Twice, over different rubbish: no byte of a span may come from what was there before. */
static const char *decode_span(const struct stored_chunk *stored, struct span span, char *rooms[2])
{
    struct decoder decoder = {0};
    char *results[2];
    int statuses[2];
    for (int i = 0; i < 2; i++) {
        size_t size = span_size(span);
        results[i] = memset(before_guard(&rooms[i], size), i ? 0x5a : 0xa5, size);
        statuses[i] = filters_decode(&decoder, stored, span, results[i]);
    }
    decoder_deinit(&decoder);
    CHECK(statuses[0] == statuses[1]);
    if (statuses[0] == H5C_OK)
        CHECK(memcmp(results[0], results[1], MIN(span.end, stored->least) - span.start) == 0);
    else
        CHECK(statuses[0] == H5C_ERR_CORRUPT || statuses[0] == STATUS_SERVE);
    return statuses[0] == H5C_OK ? results[0] : NULL;
}

/* A part that is decoded alone must equal the same part of the whole. */
static void decode(const struct layout *layout, uint32_t skipped, struct bytes bytes, size_t size)
{
    static char *stored_room, *whole_rooms[2], *part_rooms[2];
    bytes.data = memcpy(before_guard(&stored_room, bytes.size), bytes.data, bytes.size);
    size_t needed = skipped >> 31 ? divide_up(size, 2) : size; /* as at the edge of a dataset */
    struct stored_chunk stored = {layout, skipped, bytes, needed, size};
    uint64_t choice = hash_bytes(bytes.data, bytes.size);
    struct span span = {.start = choice % MAX(needed, 1)};
    span.end = span.start + 1 + (choice >> 32) % MAX(needed - span.start, 1);
    const char *whole = decode_span(&stored, (struct span){0, size}, whole_rooms);
    const char *part = decode_span(&stored, span, part_rooms);
    CHECK(!whole || !part || memcmp(whole + span.start, part, span_size(span)) == 0);
}

void fuzz_one(struct bytes input)
{
    struct parser parser = {0};
    struct arena arena = {0};
    struct layout layout;
    int rc = layout_parse(&parser, take_part(&input), arena_zone(&arena), &layout);
    struct bytes mask = take_part(&input);
    uint32_t skipped = 0;
    memcpy(&skipped, mask.data, MIN(mask.size, sizeof skipped));
    if (rc == H5C_OK && layout.storage == H5C_CHUNKED && !layout.served_because &&
        !filters_first_unknown(&layout)) {
        uint64_t size = layout.type->size;
        CHECK(multiply_all(&size, layout.chunk_shape, layout.rank));
        if (size <= ROOM_BYTES && input.size <= ROOM_BYTES)
            decode(&layout, skipped, input, size);
    }
    parser_deinit(&parser);
    arena_free(&arena);
}
