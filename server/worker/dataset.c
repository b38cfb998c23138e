#include "server/worker/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "server/worker/failure.h"
#include "server/worker/memory.h"
#include "server/worker/metadata_cache.h"
#include "server/worker/zone.h"

#define KEPT_DATASETS 4
#define LARGE_OPEN_BYTES (8 * MIB)
/* Only H5Dread fills a chunk cache. */
#define CHUNK_CACHE_BYTES (2 * MIB)
#define CHUNK_CACHE_SLOTS 521
#define CHUNK_CACHE_PREEMPTION 0.75 /* libhdf5's default */

static struct dataset *kept[KEPT_DATASETS]; /* the most recently used first */
static size_t n_kept;

/* This could go in a dataset access list, but libhdf5 would copy that at every open. */
bool datasets_init(hid_t file_access)
{
    return H5Pset_cache(file_access, 0, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES,
                        CHUNK_CACHE_PREEMPTION) >= 0;
}

static struct dataset *dataset_new(struct file *file)
{
    struct dataset *dataset = malloc(sizeof *dataset);
    if (dataset)
        *dataset = (struct dataset){.file = file, .zone = msgpack_zone_new(ZONE_BYTES)};
    return dataset;
}

void dataset_free(struct dataset *dataset)
{
    if (!dataset)
        return;
    const hid_t ids[] = {dataset->space, dataset->stored_type, dataset->creation, dataset->id};
    for (size_t i = 0; i < LENGTH(ids); i++)
        if (ids[i] > 0)
            H5Idec_ref(ids[i]);
    msgpack_zone_free(dataset->zone);
    free(dataset);
}

static int load_storage(struct dataset *dataset)
{
    dataset->creation = H5Dget_create_plist(dataset->id);
    if (dataset->creation < 0)
        return fail_in_library();
    H5D_layout_t layout = H5Pget_layout(dataset->creation);
    bool is_external = H5Pget_external_count(dataset->creation) != 0;
    if (is_external && layout != H5D_CONTIGUOUS)
        return fail(H5C_ERR_CORRUPT, "it has external storage, but is not contiguous");
    switch (layout) {
    case H5D_CONTIGUOUS:
        dataset->storage = is_external ? H5C_EXTERNAL : H5C_CONTIGUOUS;
        return H5C_OK;
    case H5D_COMPACT:
        dataset->storage = H5C_COMPACT;
        return H5C_OK;
    case H5D_CHUNKED:
        dataset->storage = H5C_CHUNKED;
        return H5C_OK;
    case H5D_VIRTUAL:
        dataset->storage = H5C_VIRTUAL;
        return H5C_OK;
    default:
        return fail_in_library();
    }
}

static int load_type(struct dataset *dataset, hid_t stored_type)
{
    dataset->stored_type = stored_type;
    return form_load(stored_type, dataset->zone, &dataset->form);
}

/* Asking a virtual dataset for its shape opens its sources. Its mappings have the stored one. */
static hid_t stored_space(const struct dataset *dataset)
{
    size_t n_mappings = 0;
    if (dataset->storage == H5C_VIRTUAL && H5Pget_virtual_count(dataset->creation, &n_mappings) < 0)
        return H5I_INVALID_HID;
    return n_mappings > 0 ? H5Pget_virtual_vspace(dataset->creation, 0) : H5Dget_space(dataset->id);
}

static int load_shape(struct dataset *dataset, hid_t space)
{
    hsize_t shape[H5S_MAX_RANK], max_shape[H5S_MAX_RANK];
    dataset->space = space;
    if (space < 0)
        return fail_in_library();
    dataset->is_null = H5Sget_simple_extent_type(space) == H5S_NULL;
    dataset->rank = H5Sget_simple_extent_dims(space, shape, max_shape);
    if (dataset->rank < 0)
        return fail_in_library();
    for (int axis = 0; axis < dataset->rank; axis++) {
        dataset->shape[axis] = shape[axis];
        dataset->max_shape[axis] = max_shape[axis];
    }
    return H5C_OK;
}

static int load_chunk_shape(struct dataset *dataset)
{
    hsize_t shape[H5S_MAX_RANK];
    int rank = H5Pget_chunk(dataset->creation, H5S_MAX_RANK, shape);
    bool fits = rank > 0 && rank == dataset->rank;
    for (int axis = 0; fits && axis < rank; axis++) {
        dataset->chunk_shape[axis] = shape[axis];
        fits = shape[axis] > 0;
    }
    return fits ? H5C_OK : fail(H5C_ERR_CORRUPT, "the shape of its chunks does not fit its own");
}

static int load(struct dataset *dataset)
{
    int rc = load_storage(dataset);
    if (!rc)
        rc = load_type(dataset, H5Dget_type(dataset->id));
    if (!rc)
        rc = load_shape(dataset, stored_space(dataset));
    if (!rc && dataset->storage == H5C_CHUNKED)
        rc = load_chunk_shape(dataset);
    /* Some versions of libhdf5 would copy from beyond their buffer. */
    if (!rc && dataset->storage == H5C_COMPACT && !dataset->form->is_in_heap &&
        H5Dget_storage_size(dataset->id) < dataset_bytes(dataset))
        rc = fail(H5C_ERR_CORRUPT, "it stores fewer bytes than its shape needs");
    return rc;
}

static struct dataset *take(size_t index)
{
    struct dataset *dataset = kept[index];
    for (n_kept--; index < n_kept; index++)
        kept[index] = kept[index + 1];
    return dataset;
}

static const struct dataset *put_first(struct dataset *dataset)
{
    for (size_t i = n_kept++; i > 0; i--)
        kept[i] = kept[i - 1];
    kept[0] = dataset;
    return dataset;
}

/*
 * libhdf5 parses a virtual dataset's mappings into three copies of 6 KiB each, and its creation
 * properties will be a fourth. That can take the place of the copy in the cached object header.
 */
static hid_t open_dataset(struct file *file, const char *name)
{
    uint64_t before = memory_heap_bytes();
    hid_t id = H5Dopen2(file->id, name, H5P_DEFAULT);
    if (id >= 0 && memory_heap_bytes() > before + LARGE_OPEN_BYTES)
        metadata_cache_empty(file);
    return id;
}

int dataset_get(struct file *file, const char *name, const struct dataset **found)
{
    for (size_t i = 0; i < n_kept; i++) {
        if (kept[i]->file == file && strcmp(kept[i]->name, name) == 0) {
            *found = put_first(take(i));
            return H5C_OK;
        }
    }
    *found = NULL;
    /* A virtual one can be huge, and once it is described the reader does the rest. */
    for (size_t i = n_kept; i-- > 0;)
        if (kept[i]->storage == H5C_VIRTUAL)
            dataset_free(take(i));
    if (n_kept == KEPT_DATASETS)
        dataset_free(take(KEPT_DATASETS - 1));
    struct dataset *dataset = dataset_new(file);
    int rc;
    if (!dataset || !(dataset->name = zone_text(dataset->zone, name))) {
        rc = fail_for_memory();
    } else if ((dataset->id = open_dataset(file, name)) < 0) {
        rc = fail_unless_refused();
    } else if ((rc = load(dataset)) == H5C_OK) {
        *found = put_first(dataset);
        return H5C_OK;
    }
    dataset_free(dataset);
    return rc;
}

int dataset_hold_chunk(void)
{
    struct dataset *dataset = kept[0];
    uint64_t bytes = dataset->form->stored_size;
    if (dataset->storage != H5C_CHUNKED || H5Pget_nfilters(dataset->creation) <= 0 ||
        !multiply_all(&bytes, dataset->chunk_shape, dataset->rank) || bytes <= CHUNK_CACHE_BYTES)
        return H5C_OK;
    /* Only the first open sets the size of a cache. One slot holds one chunk, however large. */
    dataset->holds_chunk = true;
    H5Dclose(dataset->id);
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1, UINT32_MAX, CHUNK_CACHE_PREEMPTION);
    dataset->id = H5Dopen2(dataset->file->id, dataset->name, access);
    int rc = dataset->id < 0 ? fail_in_library() : H5C_OK;
    H5Pclose(access);
    return rc;
}

void dataset_release_chunk(void)
{
    if (kept[0]->holds_chunk)
        dataset_free(take(0));
}

int attribute_open(struct file *file, hid_t object, const char *name, struct dataset **attribute)
{
    struct dataset *opened = *attribute = dataset_new(file);
    if (!opened)
        return fail_for_memory();
    htri_t exists = *name ? H5Aexists(object, name) : 0;
    if (exists == 0)
        return fail(H5C_ERR_NO_DATASET, "it has no attribute of that name");
    if (exists < 0 || (opened->id = H5Aopen(object, name, H5P_DEFAULT)) < 0)
        return fail_in_library();
    opened->storage = H5C_COMPACT;
    int rc = load_type(opened, H5Aget_type(opened->id));
    return rc ? rc : load_shape(opened, H5Aget_space(opened->id));
}

void datasets_close_in(const struct file *file)
{
    for (size_t i = n_kept; i-- > 0;)
        if (kept[i]->file == file)
            dataset_free(take(i));
}

bool dataset_is_undefined(const struct dataset *dataset)
{
    H5D_fill_value_t kind;
    H5D_fill_time_t time;
    if (dataset_is_elsewhere(dataset) || H5Pfill_value_defined(dataset->creation, &kind) < 0 ||
        kind != H5D_FILL_VALUE_UNDEFINED || H5Pget_fill_time(dataset->creation, &time) < 0 ||
        time == H5D_FILL_TIME_NEVER || dataset_count(dataset) == 0)
        return false;
    /* The first chunk mostly spares a walk through the whole index. */
    hsize_t origin[H5S_MAX_RANK] = {0}, size = 0;
    if (dataset->storage == H5C_CHUNKED &&
        H5Dget_chunk_storage_size(dataset->id, origin, &size) >= 0 && size > 0)
        return false;
    return H5Dget_storage_size(dataset->id) == 0;
}

uint64_t dataset_count(const struct dataset *dataset)
{
    uint64_t count = !dataset->is_null;
    return multiply_all(&count, dataset->shape, dataset->rank) ? count : UINT64_MAX;
}

uint64_t dataset_bytes(const struct dataset *dataset)
{
    uint64_t bytes = dataset->form->stored_size, count = dataset_count(dataset);
    return multiply_all(&bytes, &count, 1) ? bytes : UINT64_MAX;
}
