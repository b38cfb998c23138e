/*
 * Both shuffles come down to weaving rows of bytes into one. That is done in registers, for a tile
 * of 32 columns at a time, with the compiler's portable vectors. A vector has two lanes of 16
 * bytes, and the weave keeps them apart until the store, since processors move bytes cheaply only
 * in a lane.
 */
#include "client/src/decode/transpose.h"

#include "client/src/base/simd.h"

#define LANE 16
#define TILE 32
#define MOST_ROWS 16
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef uint8_t tile_row __attribute__((vector_size(TILE)));
typedef uint64_t tile_words __attribute__((vector_size(TILE)));

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (tile_row){__VA_ARGS__})
#endif
#define PAIRS_2(at) (at), (at) + TILE, (at) + 1, (at) + 1 + TILE
#define PAIRS_8(at) PAIRS_2(at), PAIRS_2((at) + 2), PAIRS_2((at) + 4), PAIRS_2((at) + 6)

/* Turns `n` rows, a power of two, into their columns, in order within each lane. */
INLINE void weave(tile_row *rows, size_t n)
{
    UNROLLED for (size_t done = 1; done < n; done *= 2)
    {
        tile_row woven[MOST_ROWS];
        UNROLLED for (size_t i = 0; i < n / 2; i++)
        {
            woven[2 * i] = PICK(rows[i], rows[i + n / 2], PAIRS_8(0), PAIRS_8(LANE));
            woven[2 * i + 1] = PICK(rows[i], rows[i + n / 2], PAIRS_8(8), PAIRS_8(LANE + 8));
        }
        UNROLLED for (size_t i = 0; i < n; i++) rows[i] = woven[i];
    }
}

/* Stores the first lanes of `n` vectors `step` apart, and then their second lanes. */
INLINE void store_lanes(char *to, size_t step, const tile_row *rows, size_t n)
{
    UNROLLED for (size_t lane = 0; lane < 2; lane++)
    {
        UNROLLED for (size_t i = 0; i < n; i++)
            memcpy(to + (lane * n + i) * step, (const char *)&rows[i] + lane * LANE, LANE);
    }
}

/* One tile of elements, from planes that are `stride` apart. `n_rows` is at least `width`. */
INLINE void unshuffle_tile(char *to, const char *from, size_t stride, size_t width, size_t n_rows)
{
    tile_row rows[MOST_ROWS];
    UNROLLED for (size_t i = 0; i < n_rows; i++)
        memcpy(&rows[i], from + MIN(i, width - 1) * stride, TILE);
    weave(rows, n_rows);
    /* With spare rows, a lane has one element and some excess, which the next store covers. */
    store_lanes(to, n_rows == MOST_ROWS ? width : LANE, rows, n_rows);
}

INLINE size_t unshuffle_tiles(char *to, const char *from, size_t count, size_t width, size_t n_rows)
{
    size_t done = 0, margin = n_rows > width ? LANE : 0;
    for (; done + TILE + margin <= count; done += TILE)
        unshuffle_tile(to + done * width, from + done, count, width, n_rows);
    return done;
}

VECTORIZED static void unshuffle_bytes(char *restrict to, const char *restrict from, size_t count,
                                       size_t width)
{
    /* With a constant number of rows, they stay in registers. */
    size_t done = width == 2           ? unshuffle_tiles(to, from, count, 2, 2)
                  : width == 4         ? unshuffle_tiles(to, from, count, 4, 4)
                  : width == 8         ? unshuffle_tiles(to, from, count, 8, 8)
                  : width <= MOST_ROWS ? unshuffle_tiles(to, from, count, width, MOST_ROWS)
                                       : 0;
    for (size_t i = done; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            to[i * width + byte] = from[byte * count + i];
}

/* These wrappers keep the clones static: GCC exports them whatever their visibility. */
void unshuffle(char *restrict to, const char *restrict from, size_t count, size_t width)
{
    unshuffle_bytes(to, from, count, width);
}

/* Exchanges the bits of `high` under `mask` with those of `low` that are `distance` further up. */
INLINE void exchange(tile_row *low, tile_row *high, int distance, uint8_t mask)
{
    tile_row differing = ((tile_row)((tile_words)*low >> distance) ^ *high) & mask;
    *high ^= differing;
    *low ^= (tile_row)((tile_words)differing << distance);
}

/* Makes 8 * TILE bytes from eight rows of bits. Each column is a square of 8 by 8 to transpose. */
INLINE void join_bits(char *to, const char *from, size_t stride)
{
    tile_row rows[8], any = {0};
    UNROLLED for (size_t k = 0; k < 8; k++)
    {
        memcpy(&rows[k], from + k * stride, TILE);
        any |= rows[k];
    }
    /* The high bytes of counts are mostly zero. */
    tile_words words = (tile_words)any;
    if (words[0] | words[1] | words[2] | words[3]) {
        UNROLLED for (size_t k = 0; k < 4; k++) exchange(&rows[k], &rows[k + 4], 4, 0x0f);
        UNROLLED for (size_t k = 0; k < 4; k++)
            exchange(&rows[k + (k & 2)], &rows[k + (k & 2) + 2], 2, 0x33);
        UNROLLED for (size_t k = 0; k < 4; k++) exchange(&rows[2 * k], &rows[2 * k + 1], 1, 0x55);
        weave(rows, 8);
    }
    store_lanes(to, LANE, rows, 8);
}

#define TILE_ELEMENTS ((size_t)8 * TILE)

/* The last few columns go through a padded copy. */
INLINE void join_some_bits(char *to, const char *from, size_t stride, size_t n_columns)
{
    char padded[8][TILE];
    if (n_columns < TILE) {
        memset(padded, 0, sizeof padded);
        for (size_t k = 0; k < 8; k++)
            memcpy(padded[k], from + k * stride, n_columns);
    }
    join_bits(to, n_columns < TILE ? *padded : from, n_columns < TILE ? TILE : stride);
}

VECTORIZED static void unshuffle_bit_rows(char *restrict to, const char *restrict from,
                                          size_t count, size_t width)
{
    _Alignas(TILE) char planes[MOST_ROWS][TILE_ELEMENTS];
    for (size_t done = 0, n; done < count; done += n, to += n * width) {
        n = MIN(count - done, TILE_ELEMENTS);
        bool is_regular = n == TILE_ELEMENTS && width <= MOST_ROWS;
        for (size_t byte = 0; byte < width; byte++) {
            char *plane = planes[is_regular ? byte : 0];
            join_some_bits(plane, from + byte * count + done / 8, count / 8, n / 8);
            for (size_t i = 0; !is_regular && i < n; i++)
                to[i * width + byte] = plane[i];
        }
        if (is_regular && width == 1)
            memcpy(to, planes, n);
        else if (is_regular)
            unshuffle_bytes(to, *planes, n, width);
    }
}

void unshuffle_bits(char *restrict to, const char *restrict from, size_t count, size_t width)
{
    unshuffle_bit_rows(to, from, count, width);
}
