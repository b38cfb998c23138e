/*
 * The stored form is how a file keeps elements that have pointers in memory. A string or a sequence
 * is a heap id there: a length, and the address and index of an object in the global heap. An
 * object reference is an address. Everything else is as in memory, but moved by the difference in
 * size of what lies before it, which is how libhdf5 goes from one form to the other.
 */
#pragma once

#include "proto/model/datatype.h"

#define HEAP_ID_LENGTH_BYTES 4
#define HEAP_ID_INDEX_BYTES 4

struct stored_form {
    unsigned offset_size, length_size; /* of the file's addresses and lengths: 2, 4 or 8 */
    uint64_t base;                     /* the offset in the file that addresses count from */
    uint64_t end;                      /* nothing valid lies past this offset */
    const h5c_datatype *type;          /* with the file's sizes and offsets; not on the wire */
};

/* Derives `form->type` from the in-memory type, whose numbers must have standard formats. Returns
 * H5C_ERR_UNSUPPORTED if only libhdf5 can read such elements, or H5C_ERR_NO_MEMORY. */
int stored_form_derive(struct stored_form *form, const h5c_datatype *type, msgpack_zone *zone);

void stored_form_encode(struct buffer *out, const struct stored_form *form);
/* Returns NULL if decoding fails, and also if this library cannot read the form directly. */
const struct stored_form *stored_form_decode(struct cursor *in, const h5c_datatype *type,
                                             msgpack_zone *zone);
