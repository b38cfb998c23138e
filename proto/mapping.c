#include "proto/mapping.h"

void stretch_write(struct writer *writer, const struct stretch *stretch)
{
    write_array(writer, 3);
    write_text(writer, stretch->file);
    write_uint(writer, stretch->offset);
    write_uint(writer, stretch->size);
}

void stretch_read(struct reader *reader, msgpack_zone *zone, struct stretch *stretch)
{
    struct reader fields = read_array(reader);
    stretch->file = read_text(&fields, zone);
    stretch->offset = read_uint(&fields, INT64_MAX);
    stretch->size = read_uint(&fields, UINT64_MAX);
}

static void region_write(struct writer *writer, const struct region *region)
{
    write_array(writer, 3);
    write_uint(writer, region->kind);
    write_uint(writer, (uint64_t)region->rank);
    write_uints(writer, region->numbers, region->n_numbers);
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

static void region_read(struct reader *reader, msgpack_zone *zone, struct region *region)
{
    struct reader fields = read_array(reader);
    region->kind = (enum region_kind)read_uint(&fields, REGION_BLOCKS);
    region->rank = (int)read_uint(&fields, H5C_MAX_RANK);
    region->numbers = read_uints_into(&fields, zone, WIRE_MAX_VALUES, &region->n_numbers);
    size_t n = region->n_numbers, rank = (size_t)region->rank;
    if (region->numbers && region->kind == REGION_REGULAR)
        reader_require(reader, n == 4 * rank && regular_is_sound(region));
    if (region->numbers && region->kind == REGION_BLOCKS && n > 0)
        reader_require(reader, rank > 0 && n % (2 * rank) == 0 && blocks_are_sound(region));
}

void mapping_write(struct writer *writer, const struct mapping *mapping)
{
    write_array(writer, 4);
    write_text(writer, mapping->file);
    write_text(writer, mapping->dataset);
    region_write(writer, &mapping->target);
    region_write(writer, &mapping->source);
}

void mapping_read(struct reader *reader, msgpack_zone *zone, int rank, struct mapping *mapping)
{
    struct reader fields = read_array(reader);
    mapping->file = read_text(&fields, zone);
    mapping->dataset = read_text(&fields, zone);
    region_read(&fields, zone, &mapping->target);
    region_read(&fields, zone, &mapping->source);
    reader_require(reader, mapping->target.kind != REGION_ALL && mapping->target.rank == rank);
}
