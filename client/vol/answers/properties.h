/* Property lists and dataspaces as the native connector gives them. Each is a new id. */
#pragma once

#include "client/vol/answers/places.h"

verdict file_access_list(const struct cached_file *file, hid_t *list);
verdict file_creation_list(const struct cached_file *file, hid_t *list);
verdict group_creation_list(const struct profile *header, hid_t *list);
verdict dataset_access_list(const struct cached_object *dataset, hid_t *list);
verdict dataset_creation_list(const struct profile *header, const struct layout *layout,
                              hid_t *list);
verdict attribute_creation_list(const struct profile_member *attribute, hid_t *list);
verdict dataspace_of(const struct layout *layout, hid_t *space);
