#include "server/worker/answers/reference.h"

#include <string.h>

#include "proto/model/address_name.h"
#include "proto/model/values.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/files/name_index.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"
#include "server/worker/types/dataspace.h"

#define NAME_BYTES (64 * KIB) /* a reference holds no longer name */

static herr_t note_path(hid_t root, const char *name, const H5L_info_t *link, void *names)
{
    if (link->type != H5L_TYPE_HARD)
        return 0;
    struct buffer *text = name_index_add(names, link_address(root, link));
    buffer_append(text, "/", 1);
    buffer_append(text, name, strlen(name) + 1);
    return text->failed ? -1 : 0;
}

/* Visits links in libhdf5's native order, so an object's first path is H5Rget_name's too. */
static int collect_paths(struct hdf5_file *file, hid_t root, struct name_index *names)
{
    uint64_t address;
    if (!object_address(root, &address))
        return failure_in_hdf5();
    buffer_append(name_index_add(names, address), "/", sizeof "/");
    metadata_cache_widen(file, SCAN_OF_OBJECTS);
    herr_t rc = H5Lvisit(root, H5_INDEX_NAME, H5_ITER_NATIVE, note_path, names);
    return rc < 0 ? failure_in_hdf5() : H5C_OK;
}

int path_of_address(struct hdf5_file *file, uint64_t address, const char **path)
{
    const struct name_index *paths;
    int rc = name_index_get(file, file->id, 0, NAME_INDEX_PATHS, collect_paths, &paths);
    *path = rc ? "" : name_index_find(paths, address);
    return rc;
}

/* The name lasts until the next call. */
static int name_object(struct hdf5_file *file, enum reference_naming naming, uint64_t address,
                       h5c_reference *reference)
{
    static char name[ADDRESS_NAME_BYTES];
    if (naming == NAME_BY_PATH)
        return path_of_address(file, address, &reference->path);
    address_name_format(name, address_version(&file->stamp), address);
    reference->path = name;
    return H5C_OK;
}

/* Names `object` and closes it. libhdf5 cannot tell a deleted object from a damaged one, so a
 * failed open gives an empty path rather than an error. */
static int take_object(struct hdf5_file *file, enum reference_naming naming, hid_t object,
                       h5c_reference *reference)
{
    if (object < 0)
        return failure_unless_corrupt();
    uint64_t address;
    int rc = object_address(object, &address) ? name_object(file, naming, address, reference)
                                              : failure_in_hdf5();
    H5Oclose(object);
    return rc;
}

/* Closes `space`. */
static int take_region(hid_t space, msgpack_zone *zone, h5c_reference *reference)
{
    if (space < 0)
        return failure_in_hdf5();
    int rc = dataspace_to_reference(space, zone, reference);
    H5Sclose(space);
    return rc;
}

static int resolve_region(struct hdf5_file *file, enum reference_naming naming, const char *stored,
                          msgpack_zone *zone, h5c_reference *reference)
{
    hid_t object = H5Rdereference2(file->id, H5P_DEFAULT, H5R_DATASET_REGION, stored);
    int rc = take_object(file, naming, object, reference);
    if (rc || !*reference->path)
        return rc;
    return take_region(H5Rget_region(file->id, H5R_DATASET_REGION, stored), zone, reference);
}

static int resolve_new(struct hdf5_file *file, enum reference_naming naming, const char *stored,
                       msgpack_zone *zone, h5c_reference *reference)
{
    static char own_file[NAME_BYTES], other_file[NAME_BYTES], attribute[NAME_BYTES];
    bool has_region;
    if (H5Fget_name(file->id, own_file, NAME_BYTES) < 0 ||
        !new_reference_inspect(stored, other_file, attribute, NAME_BYTES, &has_region))
        return failure_in_hdf5();
    reference->attribute = attribute;
    if (strcmp(other_file, own_file) != 0) {
        reference->file = other_file;
        return H5C_OK;
    }
    int rc = take_object(file, naming, new_reference_open(stored, false), reference);
    if (rc || !*reference->path || !has_region)
        return rc;
    return take_region(new_reference_open(stored, true), zone, reference);
}

static bool is_null(const char *stored, size_t size)
{
    return stored[0] == 0 && memcmp(stored, stored + 1, size - 1) == 0;
}

int pack_reference(struct hdf5_file *file, const struct element_type *element, const char *stored,
                   enum reference_naming naming, struct buffer *out)
{
    if (is_null(stored, element->stored_size))
        return H5C_OK;
    h5c_reference reference = {.path = ""};
    msgpack_zone *zone = NULL;
    int rc;
    if (element->type.is_region) {
        zone = zone_new();
        rc = (element->is_in_heap ? resolve_new : resolve_region)(file, naming, stored, zone,
                                                                  &reference);
    } else {
        hobj_ref_t address = 0;
        memcpy(&address, stored, MIN(element->stored_size, sizeof address));
        rc = name_object(file, naming, address, &reference);
    }
    if (!rc)
        reference_encode(out, &reference);
    msgpack_zone_free(zone);
    return rc;
}
