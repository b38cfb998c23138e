/* Property lists and dataspaces as the native connector gives them. Each is a new id. */
#pragma once

#include "client/vol/answers/places.h"

fallback file_access_list(const struct cached_file *file, hid_t *list);
fallback file_creation_list(const struct cached_file *file, hid_t *list);
fallback group_creation_list(const struct details *header, hid_t *list);
fallback datatype_creation_list(const struct details *header, hid_t *list);
fallback dataset_access_list(const struct cached_object *dataset, hid_t *list);
fallback dataset_creation_list(const struct details *header, const struct layout *layout,
                               hid_t *list);
fallback attribute_creation_list(const struct listed_entry *attribute, hid_t *list);
fallback dataspace_of(const struct layout *layout, hid_t *space);
