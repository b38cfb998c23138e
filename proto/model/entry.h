/* A page of a listing is [n_entries_in_all, [entry, ...]]. Only the last page is short. */
#pragma once

#include "h5ctypes.h"
#include "proto/wire/encoding.h"

#define ENTRIES_PER_PAGE 4096

/* A hard link is its name alone. Any other is [name, link, target, target_file]. */
static inline void entry_encode(struct buffer *out, const h5c_entry *entry)
{
    if (entry->link != H5C_HARD_LINK)
        encode_array(out, 4);
    encode_text(out, entry->name);
    if (entry->link != H5C_HARD_LINK) {
        encode_uint(out, entry->link);
        encode_text(out, entry->target);
        encode_text(out, entry->target_file);
    }
}

static inline void entry_decode(struct cursor *in, msgpack_zone *zone, h5c_entry *entry)
{
    if (!cursor_next_is(in, MSGPACK_OBJECT_ARRAY)) {
        *entry = (h5c_entry){decode_text(in, zone), H5C_HARD_LINK, "", ""};
        return;
    }
    struct cursor fields = decode_array(in);
    entry->name = decode_text(&fields, zone);
    entry->link = (h5c_link)decode_uint(&fields, H5C_USER_LINK);
    entry->target = decode_text(&fields, zone);
    entry->target_file = decode_text(&fields, zone);
}
