/* Turns libhdf5's location parameters into paths, and paths into what h5cached knows about them. */
#pragma once

#include "client/vol/state/cached_objects.h"

/* The path of a name as seen from an object, as H5Iget_name would spell it. */
fallback path_of_name(const struct cached_object *from, const char *name, object_path path);
/* The path of the object or group that a location names, ignoring any index. */
fallback path_of_place(const struct cached_object *from, const H5VL_loc_params_t *place,
                       object_path path);

/* These give an answer to release with tools_drop. On a miss, they have the daemon learn it. */
fallback details_at(const struct cached_file *file, const char *path, enum aspect aspect,
                    const struct details **details);
fallback listing_at(const struct cached_file *file, const char *path, h5c_order order,
                    const struct listing **listing);
fallback layout_at(const struct cached_file *file, const char *path, const struct layout **layout);
/* An object's ASPECT_HEADER, or NULL if it would take a message. */
const struct details *header_if_cached(const struct cached_file *file, const char *path);

/* The cleanup of SCOPED_ variables, whose answer is dropped at the end of their scope. */
static inline void drop_at(const void *variable)
{
    const void *answer;
    memcpy(&answer, variable, sizeof answer);
    tools_drop(answer);
}
#define SCOPED_DETAILS __attribute__((cleanup(drop_at))) const struct details
#define SCOPED_LISTING __attribute__((cleanup(drop_at))) const struct listing

/* A listing's entries in one of libhdf5's orders. */
struct entry_order {
    const struct listing *listing;
    const struct listed_entry *const *sorted; /* NULL for the listing's own order */
    bool is_reversed;
};

fallback entries_in_order(const struct listing *listing, H5_index_t index,
                          H5_iter_order_t direction, struct entry_order *order);
/* NULL past the last entry. */
const struct listed_entry *entry_at(const struct entry_order *order, uint64_t position);

/* Copies a name as libhdf5 does, cut to fit. `*length` is uncut. Either pointer may be NULL. */
void give_name(const char *name, char *buffer, size_t size, size_t *length);
