/*
 * Values are elements on the wire: the packed elements, and then a heap with whatever they point
 * to. In place of each pointer, or h5c_sequence, stands a native 64-bit length. The heap is in the
 * order of the elements, and of a compound's members in the order of its type:
 *
 *   string      that many bytes, and a NUL
 *   sequence    zeros up to a multiple of HEAP_ALIGNMENT from the start of the heap, that many
 *               packed items, and then the items' own parts of the heap
 *   reference   that many bytes, as reference_encode makes them
 *
 * A length of zero has nothing in the heap. So all zeros is a valid element of any type.
 *
 * Values "as in libhdf5's memory" differ in two ways. A string's length counts its NUL, so that 0
 * is a null pointer, and a reference is the object's address, with nothing in the heap.
 */
#pragma once

#include "h5ctypes.h"
#include "proto/wire/encoding.h"

#define HEAP_ALIGNMENT 16

static inline size_t reference_n_coordinates(const h5c_reference *reference)
{
    return reference->count * (size_t)reference->rank *
           (reference->region == H5C_REGION_BLOCKS ? 2 : 1);
}

/* [path, file, attribute, region, rank, count, coordinates], the last as native 64-bit numbers. */
void reference_encode(struct buffer *out, const h5c_reference *reference);
/* Returns parser_status. */
int reference_parse(struct parser *parser, struct bytes encoded, msgpack_zone *zone,
                    h5c_reference *reference);
