/*
 * From names to objects of any kind. Links to other files are reported and never followed: they
 * resolve differently for each reader, and only a reader may open a file. A name is a path, or an
 * address name (see proto/model/address_name.h).
 */
#pragma once

#include "proto/model/layout.h"
#include "server/worker/files/hdf5_file.h"

struct named_object {
    h5c_kind kind;
    hid_t id;
    uint64_t address;
    const char *other_file, *other_name; /* for KIND_ELSEWHERE, in place of `id` and `address` */
};

bool named_objects_init(void);
/* The object's strings live in `zone`. The object must be closed, also after a failure. */
int named_object_open(const struct hdf5_file *file, const char *name, msgpack_zone *zone,
                      struct named_object *object);
void named_object_close(struct named_object *object);
/* H5Dopen2 for either kind of name. failure_in_hdf5 tells why it has failed. */
hid_t named_dataset_open(const struct hdf5_file *file, const char *name, hid_t access);

/* Looks up one link of `group`; H5C_ERR_NO_DATASET if there is none. Its targets live in `zone`. */
int link_find(const struct named_object *group, const char *name, msgpack_zone *zone,
              h5c_entry *entry);
/* Describes a link that libhdf5 has found. `raw_value` is set if H5Lget_val gives one. */
int link_load(hid_t group, const char *name, const H5L_info_t *link, msgpack_zone *zone,
              h5c_entry *entry, struct bytes *raw_value);

/* Reads an object header's version without libhdf5, for failure_given_header. 0 if it has none. */
unsigned named_header_version(const struct hdf5_file *file, const char *name);
