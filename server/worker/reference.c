#include "server/worker/reference.h"

#include <string.h>

#include "proto/model/values.h"
#include "server/worker/failure.h"
#include "server/worker/metadata_cache.h"
#include "server/worker/region.h"
#include "server/worker/snapshot.h"
#include "server/worker/zone.h"

#define NAME_BYTES (64 * KIB) /* a reference holds no longer name */

static herr_t note_path(hid_t root, const char *name, const H5L_info_t *link, void *snapshot)
{
    if (link->type != H5L_TYPE_HARD)
        return 0;
    struct buffer *text = snapshot_add(snapshot, link_address(root, link));
    buffer_append(text, "/", 1);
    buffer_append(text, name, strlen(name) + 1);
    return text->failed ? -1 : 0;
}

/* In this order, an object's first path is the one that H5Rget_name would find. */
static int collect_paths(struct file *file, hid_t root, int kind, struct snapshot *snapshot)
{
    (void)kind;
    uint64_t address;
    if (!object_address(root, &address))
        return fail_in_library();
    buffer_append(snapshot_add(snapshot, address), "/", sizeof "/");
    metadata_cache_widen(file, WALK_OF_OBJECTS);
    herr_t rc = H5Lvisit(root, H5_INDEX_NAME, H5_ITER_NATIVE, note_path, snapshot);
    return rc < 0 ? fail_in_library() : H5C_OK;
}

static int find_path(struct file *file, uint64_t address, h5c_reference *reference)
{
    const struct snapshot *paths;
    int rc = snapshot_get(file, file->id, 0, SNAPSHOT_PATHS, collect_paths, &paths);
    const char *path = rc ? NULL : snapshot_find(paths, address);
    reference->path = path ? path : "";
    return rc;
}

/* Closes `object`. One that did not open has been deleted, for all that libhdf5 can tell. */
static int take_object(struct file *file, hid_t object, h5c_reference *reference)
{
    if (object < 0)
        return fail_unless_refused();
    uint64_t address;
    int rc =
        object_address(object, &address) ? find_path(file, address, reference) : fail_in_library();
    H5Oclose(object);
    return rc;
}

/* Closes `space`. */
static int take_region(hid_t space, msgpack_zone *zone, h5c_reference *reference)
{
    if (space < 0)
        return fail_in_library();
    int rc = region_list(space, zone, reference);
    H5Sclose(space);
    return rc;
}

static int resolve_region(struct file *file, const char *stored, msgpack_zone *zone,
                          h5c_reference *reference)
{
    hid_t object = H5Rdereference2(file->id, H5P_DEFAULT, H5R_DATASET_REGION, stored);
    int rc = take_object(file, object, reference);
    if (rc || !*reference->path)
        return rc;
    return take_region(H5Rget_region(file->id, H5R_DATASET_REGION, stored), zone, reference);
}

static int resolve_new(struct file *file, const char *stored, msgpack_zone *zone,
                       h5c_reference *reference)
{
    static char own_file[NAME_BYTES], other_file[NAME_BYTES], attribute[NAME_BYTES];
    bool has_region;
    if (H5Fget_name(file->id, own_file, NAME_BYTES) < 0 ||
        !new_reference_inspect(stored, other_file, attribute, NAME_BYTES, &has_region))
        return fail_in_library();
    reference->attribute = attribute;
    if (strcmp(other_file, own_file) != 0) {
        reference->file = other_file;
        return H5C_OK;
    }
    int rc = take_object(file, new_reference_open(stored, false), reference);
    if (rc || !*reference->path || !has_region)
        return rc;
    return take_region(new_reference_open(stored, true), zone, reference);
}

static bool is_null(const char *stored, size_t size)
{
    return stored[0] == 0 && memcmp(stored, stored + 1, size - 1) == 0;
}

int reference_pack(struct file *file, const struct form *form, const char *stored,
                   struct buffer *out)
{
    if (is_null(stored, form->stored_size))
        return H5C_OK;
    h5c_reference reference = {.path = ""};
    msgpack_zone *zone = NULL;
    int rc;
    if (form->type.is_region) {
        zone = msgpack_zone_new(ZONE_BYTES);
        rc = (form->is_in_heap ? resolve_new : resolve_region)(file, stored, zone, &reference);
    } else {
        hobj_ref_t address = 0;
        memcpy(&address, stored, MIN(form->stored_size, sizeof address));
        rc = find_path(file, address, &reference);
    }
    if (!rc)
        reference_encode(out, &reference);
    msgpack_zone_free(zone);
    return rc;
}
