#include "server/worker/elsewhere.h"

#include "server/worker/failure.h"
#include "server/worker/region.h"
#include "server/worker/zone.h"

#define USUAL_NAME_BYTES 128

/* libhdf5 does not tell the length of the name, only cuts it short. */
static int load_stretch(hid_t creation, unsigned index, msgpack_zone *zone, struct stretch *stretch)
{
    for (size_t room = USUAL_NAME_BYTES;; room *= 4) {
        char *name = zone_allocate(zone, room, 1);
        if (!name)
            return fail_for_memory();
        off_t offset;
        hsize_t size;
        if (H5Pget_external(creation, index, room, name, &offset, &size) < 0)
            return fail_in_library();
        if (offset < 0)
            return fail(H5C_ERR_CORRUPT, "its external storage starts at a negative offset");
        *stretch = (struct stretch){name, (uint64_t)offset, size};
        if (strnlen(name, room) < room - 1)
            return H5C_OK;
    }
}

int describe_external(const struct dataset *dataset, msgpack_zone *zone, struct layout *layout)
{
    int n = H5Pget_external_count(dataset->creation);
    if (n < 0)
        return fail_in_library();
    struct stretch *stretches = zone_allocate(zone, (size_t)n, sizeof *stretches);
    if (!stretches)
        return fail_for_memory();
    layout->stretches = stretches;
    layout->n_stretches = (size_t)n;
    layout->stored_size = dataset->form->stored_size;
    uint64_t n_elements = dataset_count(dataset);
    if (dataset->form->is_in_heap && n_elements > 0)
        layout->stored_size = MAX(H5Dget_storage_size(dataset->id) / n_elements, 1);
    int rc = H5C_OK;
    for (int i = 0; !rc && i < n; i++)
        rc = load_stretch(dataset->creation, (unsigned)i, zone, &stretches[i]);
    return rc;
}

static int load_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t creation, size_t index,
                     msgpack_zone *zone, const char **name)
{
    ssize_t length = get(creation, index, NULL, 0);
    if (length < 0)
        return fail_in_library();
    char *text = zone_allocate(zone, (size_t)length + 1, 1);
    if (!text)
        return fail_for_memory();
    *name = text;
    return get(creation, index, text, (size_t)length + 1) < 0 ? fail_in_library() : H5C_OK;
}

static int load_side(hid_t creation, size_t index, bool is_source, msgpack_zone *zone,
                     struct region *region)
{
    hid_t space = (is_source ? H5Pget_virtual_srcspace : H5Pget_virtual_vspace)(creation, index);
    if (space < 0)
        return fail_in_library();
    int rc = region_load(space, is_source, zone, region);
    H5Sclose(space);
    return rc;
}

static int load_mapping(hid_t creation, size_t index, msgpack_zone *zone, struct mapping *mapping)
{
    int rc = load_name(H5Pget_virtual_filename, creation, index, zone, &mapping->file);
    if (!rc)
        rc = load_name(H5Pget_virtual_dsetname, creation, index, zone, &mapping->dataset);
    if (!rc)
        rc = load_side(creation, index, false, zone, &mapping->target);
    /* libhdf5 fails to give the source of a mapping that selects nothing. */
    mapping->source = mapping->target;
    if (!rc && (mapping->target.kind != REGION_BLOCKS || mapping->target.n_numbers > 0))
        rc = load_side(creation, index, true, zone, &mapping->source);
    return rc;
}

int describe_virtual(const struct dataset *dataset, msgpack_zone *zone, struct layout *layout)
{
    size_t n;
    if (H5Pget_virtual_count(dataset->creation, &n) < 0)
        return fail_in_library();
    struct mapping *mappings = zone_allocate(zone, n, sizeof *mappings);
    if (!mappings)
        return fail_for_memory();
    layout->mappings = mappings;
    layout->n_mappings = n;
    int rc = H5C_OK;
    for (size_t i = 0; !rc && i < n; i++)
        rc = load_mapping(dataset->creation, i, zone, &mappings[i]);
    return rc;
}
