/* From the places that calls name to paths, and from those to what h5cached knows about them. */
#pragma once

#include "client/vol/state/cached_objects.h"

/* The path of a name as seen from an object, as H5Iget_name would spell it. */
fallback path_of_name(const struct cached_object *from, const char *name, object_path path);
/* That of the object or group which a place names, leaving any index aside. */
fallback path_of_place(const struct cached_object *from, const H5VL_loc_params_t *place,
                       object_path path);

/* These give a profile that is not empty, to release. What is unknown, the daemon is to learn. */
fallback details_at(const struct cached_file *file, const char *path, enum aspect aspect,
                    const struct details **details);
fallback layout_at(const struct cached_file *file, const char *path, const struct layout **layout);
/* NULL unless it takes no message. */
const struct details *details_at_hand(const struct cached_file *file, const char *path,
                                      enum aspect aspect);

/* These two release a variable's profile at the end of its scope. */
static inline void release_details_at(const struct details **details)
{
    tools_release_details(*details);
}
#define SCOPED_DETAILS __attribute__((cleanup(release_details_at))) const struct details

/* A profile's members in one of libhdf5's orders. */
struct member_order {
    const struct details *details;
    const struct details_member *const *sorted; /* NULL: as they are */
    bool is_reversed;
};

fallback members_in_order(const struct details *details, H5_index_t index,
                          H5_iter_order_t direction, struct member_order *order);
/* NULL past the last. */
const struct details_member *member_at(const struct member_order *order, uint64_t position);
const struct details_member *member_named(const struct details *details, const char *name);

/* As libhdf5 gives names: cut to fit, with the whole length in `*length`. Either may be NULL. */
void give_name(const char *name, char *buffer, size_t size, size_t *length);

H5O_token_t token_of(uint64_t address);
uint64_t address_of(const H5O_token_t *token);
