#include "server/worker/files/dataset.h"

#include "proto/util/foreach.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/files/named_object.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define KEPT_DATASETS 4
#define LARGE_OPEN_BYTES (8 * MIB)
/* Only H5Dread fills a chunk cache, so datasets that are only described pay nothing for this. */
#define CHUNK_CACHE_BYTES (2 * MIB)
#define CHUNK_CACHE_SLOTS 521
#define CHUNK_CACHE_PREEMPTION 0.75 /* libhdf5's default */

static TAILQ_HEAD(, dataset) kept = TAILQ_HEAD_INITIALIZER(kept); /* the latest used first */

/* Sets the chunk cache here, since libhdf5 would copy a dataset access list at every open. */
bool datasets_init(hid_t file_access)
{
    return H5Pset_cache(file_access, 0, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES,
                        CHUNK_CACHE_PREEMPTION) >= 0;
}

static struct dataset *dataset_new(struct hdf5_file *file)
{
    struct dataset *dataset = memory_require(malloc(sizeof *dataset));
    *dataset = (struct dataset){.file = file, .zone = zone_new()};
    return dataset;
}

void dataset_free(struct dataset *dataset)
{
    const hid_t ids[] = {dataset->space, dataset->type_id, dataset->creation, dataset->id};
    for (size_t i = 0; i < LENGTH(ids); i++)
        if (ids[i] > 0)
            H5Idec_ref(ids[i]);
    msgpack_zone_free(dataset->zone);
    free(dataset);
}

static int load_storage(struct dataset *dataset)
{
    /* libhdf5 1.10 leaks a little as it converts a variable-length fill value. */
    IGNORING_LEAKS(dataset->creation = H5Dget_create_plist(dataset->id));
    if (dataset->creation < 0)
        return failure_in_hdf5();
    H5D_layout_t layout = H5Pget_layout(dataset->creation);
    bool is_external = H5Pget_external_count(dataset->creation) != 0;
    if (is_external && layout != H5D_CONTIGUOUS)
        return failure(H5C_ERR_CORRUPT, "it has external storage, but is not contiguous");
    static const h5c_storage kinds[] = {[H5D_COMPACT] = H5C_COMPACT,
                                        [H5D_CONTIGUOUS] = H5C_CONTIGUOUS,
                                        [H5D_CHUNKED] = H5C_CHUNKED,
                                        [H5D_VIRTUAL] = H5C_VIRTUAL};
    if ((size_t)layout >= LENGTH(kinds))
        return failure_in_hdf5();
    dataset->storage = is_external ? H5C_EXTERNAL : kinds[layout];
    return H5C_OK;
}

static int load_type(struct dataset *dataset, hid_t type_id)
{
    dataset->type_id = type_id;
    return element_type_load(type_id, dataset->zone, &dataset->element);
}

/* H5Dget_space opens a virtual dataset's sources, so take the stored shape from a mapping. */
static hid_t stored_space(const struct dataset *dataset)
{
    size_t n_mappings = 0;
    if (dataset->storage == H5C_VIRTUAL && H5Pget_virtual_count(dataset->creation, &n_mappings) < 0)
        return H5I_INVALID_HID;
    return n_mappings > 0 ? H5Pget_virtual_vspace(dataset->creation, 0) : H5Dget_space(dataset->id);
}

static int load_shape(struct dataset *dataset, hid_t space)
{
    dataset->space = space;
    if (space < 0)
        return failure_in_hdf5();
    dataset->is_null = H5Sget_simple_extent_type(space) == H5S_NULL;
    dataset->rank =
        H5Sget_simple_extent_dims(space, (hsize_t *)dataset->shape, (hsize_t *)dataset->max_shape);
    return dataset->rank < 0 ? failure_in_hdf5() : H5C_OK;
}

static int load_chunk_shape(struct dataset *dataset)
{
    int rank = H5Pget_chunk(dataset->creation, H5S_MAX_RANK, (hsize_t *)dataset->chunk_shape);
    bool fits = rank > 0 && rank == dataset->rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = dataset->chunk_shape[axis] > 0;
    return fits ? H5C_OK : failure(H5C_ERR_CORRUPT, "the shape of its chunks does not fit its own");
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
    /* Some releases of libhdf5 would read past the end of compact data that is too short. */
    if (!rc && dataset->storage == H5C_COMPACT && !dataset->element->is_in_heap &&
        H5Dget_storage_size(dataset->id) < dataset_bytes(dataset))
        rc = failure(H5C_ERR_CORRUPT, "it stores fewer bytes than its shape needs");
    return rc;
}

static void drop(struct dataset *dataset)
{
    TAILQ_REMOVE(&kept, dataset, recency);
    dataset_free(dataset);
}

/* Virtual datasets are always closed: they can be huge, and no worker reads their data. */
static bool make_room(bool closes_done)
{
    size_t n = 0;
    bool has_closed = false;
    FOREACH (dataset, &kept, recency)
        if (dataset->storage == H5C_VIRTUAL || (closes_done && dataset->is_done) ||
            ++n >= KEPT_DATASETS) {
            drop(dataset);
            has_closed = true;
        }
    return has_closed;
}

bool datasets_close_spare(void)
{
    return make_room(true);
}

/*
 * libhdf5 keeps three copies of a virtual dataset's mappings, at 6 KiB a mapping, and its creation
 * properties will be a fourth. Emptying the metadata cache frees the copy in the object header.
 */
static hid_t open_dataset(struct hdf5_file *file, const char *name)
{
    uint64_t before = memory_heap_bytes();
    hid_t id;
    IGNORING_LEAKS(id = named_dataset_open(file, name, H5P_DEFAULT));
    if (id >= 0 && memory_heap_bytes() > before + LARGE_OPEN_BYTES)
        metadata_cache_empty(file);
    return id;
}

struct dataset *dataset_if_open(const struct hdf5_file *file, const char *name)
{
    struct dataset *dataset = TAILQ_FIRST(&kept);
    while (dataset && (dataset->file != file || strcmp(dataset->name, name) != 0))
        dataset = TAILQ_NEXT(dataset, recency);
    return dataset;
}

int dataset_get(struct hdf5_file *file, const char *name, struct dataset **found)
{
    struct dataset *dataset = dataset_if_open(file, name);
    *found = NULL;
    if (dataset) {
        TAILQ_REMOVE(&kept, dataset, recency);
        dataset->is_done = false;
    } else {
        make_room(false);
        dataset = dataset_new(file);
        dataset->name = zone_text(dataset->zone, name);
        dataset->id = open_dataset(file, name);
        int rc = dataset->id < 0 ? failure_unless_corrupt() : load(dataset);
        if (rc || dataset->id < 0) {
            dataset_free(dataset);
            return rc;
        }
    }
    TAILQ_INSERT_HEAD(&kept, dataset, recency);
    *found = dataset;
    return H5C_OK;
}

static int hold_chunk(struct dataset *dataset)
{
    uint64_t bytes = dataset->element->stored_size;
    if (dataset->storage != H5C_CHUNKED || H5Pget_nfilters(dataset->creation) <= 0 ||
        !multiply_all(&bytes, dataset->chunk_shape, dataset->rank) || bytes <= CHUNK_CACHE_BYTES)
        return H5C_OK;
    /* Reopen, since only the first open sizes the cache. One slot holds one chunk of any size. */
    dataset->holds_chunk = true;
    H5Dclose(dataset->id);
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1, UINT32_MAX, CHUNK_CACHE_PREEMPTION);
    dataset->id = named_dataset_open(dataset->file, dataset->name, access);
    int rc = dataset->id < 0 ? failure_in_hdf5() : H5C_OK;
    H5Pclose(access);
    return rc;
}

/* Only the dataset caches plain elements, so close it after the read instead of logging them. */
int dataset_begin_read(struct dataset *dataset, bool holds_chunk)
{
    int rc = holds_chunk ? hold_chunk(dataset) : H5C_OK;
    struct disk_file *disk = &dataset->file->disk;
    disk->log.skips_raw_data =
        disk->is_logged && !dataset->element->type.has_pointers && !dataset->element->is_in_heap;
    return rc;
}

void dataset_end_read(struct dataset *dataset)
{
    struct read_log *log = &dataset->file->disk.log;
    if (dataset->holds_chunk || log->skips_raw_data)
        drop(dataset);
    log->skips_raw_data = false;
}

int attribute_open(struct hdf5_file *file, hid_t object, const char *name,
                   struct dataset **attribute)
{
    struct dataset *opened = *attribute = dataset_new(file);
    htri_t exists = *name ? H5Aexists(object, name) : 0;
    if (exists == 0)
        return failure(H5C_ERR_NO_DATASET, "it has no attribute of that name");
    if (exists < 0 || (opened->id = H5Aopen(object, name, H5P_DEFAULT)) < 0)
        return failure_in_hdf5();
    opened->storage = H5C_COMPACT;
    int rc = load_type(opened, H5Aget_type(opened->id));
    return rc ? rc : load_shape(opened, H5Aget_space(opened->id));
}

void datasets_close_in(const struct hdf5_file *file)
{
    FOREACH (dataset, &kept, recency)
        if (dataset->file == file)
            drop(dataset);
}

uint64_t dataset_count(const struct dataset *dataset)
{
    uint64_t count = !dataset->is_null;
    return multiply_all(&count, dataset->shape, dataset->rank) ? count : UINT64_MAX;
}

uint64_t dataset_bytes(const struct dataset *dataset)
{
    uint64_t bytes = dataset->element->stored_size, count = dataset_count(dataset);
    return multiply_all(&bytes, &count, 1) ? bytes : UINT64_MAX;
}

uint64_t dataset_count_chunks(const struct dataset *dataset)
{
    uint64_t grid[H5C_MAX_RANK];
    return dataset->storage == H5C_CHUNKED
               ? chunk_grid(dataset->rank, dataset->shape, dataset->chunk_shape, grid)
               : 0;
}
