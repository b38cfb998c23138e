/* A page of a listing is [n_entries_in_all, [entry, ...]]. Only the last page is short. */
#ifndef PROTO_LISTING_H
#define PROTO_LISTING_H

#include "h5ctypes.h"
#include "proto/wire.h"

#define ENTRIES_PER_PAGE 4096

/* A hard link is its name alone. Any other is [name, link, target, target_file]. */
static inline void entry_write(struct writer *writer, const h5c_entry *entry)
{
    if (entry->link != H5C_HARD_LINK)
        write_array(writer, 4);
    write_text(writer, entry->name);
    if (entry->link != H5C_HARD_LINK) {
        write_uint(writer, entry->link);
        write_text(writer, entry->target);
        write_text(writer, entry->target_file);
    }
}

static inline void entry_read(struct reader *reader, msgpack_zone *zone, h5c_entry *entry)
{
    if (!reader_next_is(reader, MSGPACK_OBJECT_ARRAY)) {
        *entry = (h5c_entry){read_text(reader, zone), H5C_HARD_LINK, "", ""};
        return;
    }
    struct reader fields = read_array(reader);
    entry->name = read_text(&fields, zone);
    entry->link = (h5c_link)read_uint(&fields, H5C_USER_LINK);
    entry->target = read_text(&fields, zone);
    entry->target_file = read_text(&fields, zone);
}

#endif
