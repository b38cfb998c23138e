#include "proto/model/mapping.h"

static void region_encode(struct buffer *out, const struct region *region)
{
    encode_array(out, 3);
    encode_uint(out, region->kind);
    encode_uint(out, (uint64_t)region->rank);
    encode_uints(out, region->numbers, region->n_numbers);
}

static bool regular_is_sound(const struct region *region)
{
    int n_unlimited = 0;
    for (const uint64_t *axis = region->numbers; axis < region->numbers + region->n_numbers;
         axis += 4) {
        uint64_t start = axis[0], stride = axis[1], count = axis[2], block = axis[3], span;
        n_unlimited += (count == UNLIMITED) + (block == UNLIMITED);
        if (count == 0 || block == 0 || (count > 1 && stride < block))
            return false;
        count = count == UNLIMITED ? 2 : count;
        block = block == UNLIMITED ? 1 : block;
        if (__builtin_mul_overflow(count - 1, stride, &span) ||
            __builtin_add_overflow(span, block, &span) || span > INT64_MAX ||
            start > INT64_MAX - span)
            return false;
    }
    return n_unlimited <= 1;
}

static bool blocks_are_sound(const struct region *region)
{
    size_t rank = (size_t)region->rank;
    for (size_t first = 0; first < region->n_numbers; first += 2 * rank)
        for (size_t i = first; i < first + rank; i++)
            if (region->numbers[i] > region->numbers[i + rank] ||
                region->numbers[i + rank] >= INT64_MAX)
                return false;
    return true;
}

static void region_decode(struct cursor *in, msgpack_zone *zone, struct region *region)
{
    struct cursor fields = decode_array(in);
    region->kind = (enum region_kind)decode_uint(&fields, REGION_BLOCKS);
    region->rank = (int)decode_uint(&fields, H5C_MAX_RANK);
    region->numbers = decode_uints_into(&fields, zone, WIRE_MAX_VALUES, &region->n_numbers);
    size_t n = region->n_numbers, rank = (size_t)region->rank;
    if (region->numbers && region->kind == REGION_REGULAR)
        cursor_require(in, n == 4 * rank && regular_is_sound(region));
    if (region->numbers && region->kind == REGION_BLOCKS && n > 0)
        cursor_require(in, rank > 0 && n % (2 * rank) == 0 && blocks_are_sound(region));
}

void mapping_encode(struct buffer *out, const struct mapping *mapping)
{
    encode_array(out, 4);
    encode_text(out, mapping->file);
    encode_text(out, mapping->dataset);
    region_encode(out, &mapping->target);
    region_encode(out, &mapping->source);
}

void mapping_decode(struct cursor *in, msgpack_zone *zone, int rank, struct mapping *mapping)
{
    struct cursor fields = decode_array(in);
    mapping->file = decode_text(&fields, zone);
    mapping->dataset = decode_text(&fields, zone);
    region_decode(&fields, zone, &mapping->target);
    region_decode(&fields, zone, &mapping->source);
    cursor_require(in, mapping->target.kind != REGION_ALL && mapping->target.rank == rank);
}
