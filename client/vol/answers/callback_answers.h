/*
 * The callbacks that can be answered for an object of a cached file. A callback that falls back has
 * changed nothing that the native connector will not overwrite, so every error is libhdf5's own.
 */
#pragma once

#include "client/vol/answers/places.h"

/* Opens or creates a file, as a cached or a native one. `creation` is 0 for an open. */
void *file_open_or_create(const char *name, unsigned flags, hid_t creation, hid_t access);
fallback file_get(struct cached_object *self, H5VL_file_get_args_t *args);
fallback file_optional(struct cached_object *self, H5VL_optional_args_t *args);
/* ANSWERED if the file's id can be closed without libhdf5 applying a close degree. */
fallback file_close(const struct cached_object *self);
/* Has the daemon learn an object that was opened natively from `start`. Returns it, or NULL. */
void *note_native_object(void *object, H5I_type_t type, void *start, H5I_type_t start_type);

/* In these, `wanted` is H5I_BADID for any type, and `access` a dataset's list or H5P_DEFAULT. */

/* Opens an object and registers an id for it, as libhdf5 does for an iteration's callback. */
fallback open_with_id(struct cached_file *file, const char *path, H5I_type_t wanted, hid_t *id);
fallback open_by_name(struct cached_object *self, const char *name, H5I_type_t wanted, hid_t access,
                      struct cached_object **opened);
fallback any_object_open(struct cached_object *self, const H5VL_loc_params_t *place,
                         struct cached_object **opened);
fallback any_object_get(struct cached_object *self, const H5VL_loc_params_t *place,
                        H5VL_object_get_args_t *args);
fallback any_object_specific(struct cached_object *self, const H5VL_loc_params_t *place,
                             H5VL_object_specific_args_t *args, herr_t *result);
fallback any_object_optional(struct cached_object *self, const H5VL_loc_params_t *place,
                             H5VL_optional_args_t *args);
fallback group_get(struct cached_object *self, H5VL_group_get_args_t *args);
fallback group_optional(struct cached_object *self, H5VL_optional_args_t *args);

/* Finds the link that a location gives by name or by index. It lasts as long as `*links`. */
fallback link_at(struct cached_object *self, const H5VL_loc_params_t *place, object_path path,
                 const struct listing **links, const struct listed_entry **link);
fallback link_get(struct cached_object *self, const H5VL_loc_params_t *place,
                  H5VL_link_get_args_t *args);
fallback link_specific(struct cached_object *self, const H5VL_loc_params_t *place,
                       H5VL_link_specific_args_t *args, herr_t *result);

fallback attribute_open(struct cached_object *self, const H5VL_loc_params_t *place,
                        const char *name, struct cached_object **opened);
fallback attribute_read(struct cached_object *self, hid_t type, void *buffer);
fallback attribute_get(struct cached_object *self, H5VL_attr_get_args_t *args);
fallback attribute_specific(struct cached_object *self, const H5VL_loc_params_t *place,
                            H5VL_attr_specific_args_t *args, herr_t *result);

fallback dataset_get(struct cached_object *self, H5VL_dataset_get_args_t *args);
fallback dataset_optional(struct cached_object *self, H5VL_optional_args_t *args);

fallback datatype_get(struct cached_object *self, H5VL_datatype_get_args_t *args);
/* A new id for a dataset's or attribute's type. `named_at` is its address, if it has a name. */
fallback open_type(struct cached_file *file, struct bytes encoded, uint64_t named_at, hid_t *type);
