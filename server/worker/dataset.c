#include "server/worker/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "server/worker/failure.h"
#include "server/worker/number.h"

#define KEPT_DATASETS 4
/* Only H5Dread fills a chunk cache. */
#define CHUNK_CACHE_BYTES (2 * MIB)
#define CHUNK_CACHE_SLOTS 521
#define CHUNK_CACHE_PREEMPTION 0.75 /* libhdf5's default */

static struct dataset *kept[KEPT_DATASETS]; /* the most recently used first */
static size_t n_kept;

static hid_t refuse_external_link(const char *name, hid_t group, const void *link, size_t size,
                                  hid_t access, hid_t transfer)
{
    (void)name, (void)group, (void)access, (void)transfer;
    const char *file, *target;
    if (H5Lunpack_elink_val(link, size, NULL, &file, &target) < 0)
        fail_in_library();
    else
        fail(H5C_ERR_UNSUPPORTED, "it lies behind an external link, to %s in %s", target, file);
    return H5I_INVALID_HID;
}

/* Both settings could go in a dataset access list, but libhdf5 would copy that at every open. */
bool datasets_init(hid_t file_access)
{
    /* This replaces libhdf5's own class, so that no call can go looking for another file. */
    static const H5L_class_t external_links = {.version = H5L_LINK_CLASS_T_VERS,
                                               .id = H5L_TYPE_EXTERNAL,
                                               .comment = "external",
                                               .trav_func = refuse_external_link};
    return H5Lregister(&external_links) >= 0 &&
           H5Pset_cache(file_access, 0, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES,
                        CHUNK_CACHE_PREEMPTION) >= 0;
}

static void dataset_free(struct dataset *dataset)
{
    const hid_t ids[] = {dataset->space, dataset->stored_type, dataset->creation, dataset->id};
    for (size_t i = 0; i < LENGTH(ids); i++)
        if (ids[i] > 0)
            H5Idec_ref(ids[i]);
    free(dataset->name);
    free(dataset);
}

static H5I_type_t kind_of(const struct file *file, const char *name)
{
    hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
    if (object < 0)
        return H5I_BADID;
    H5I_type_t kind = H5Iget_type(object);
    H5Oclose(object);
    return kind;
}

/* Tells a name that is wrong from a file that is damaged. */
static int explain_failed_open(const struct file *file, const char *name)
{
    int rc = fail_in_library();
    if (rc != H5C_ERR_CORRUPT)
        return rc;
    struct library_error error = library_error();
    if (!*name || (error.minor == H5E_NOTFOUND && error.major == H5E_SYM))
        return fail(H5C_ERR_NO_DATASET, "nothing in the file has that name");
    if (error.minor == H5E_NOTFOUND && error.major == H5E_OHDR && error.in_lookup)
        return fail(H5C_ERR_NO_DATASET, "its path leads through something that is not a group");
    if (error.minor == H5E_NLINKS)
        return fail(H5C_ERR_NO_DATASET, "its path has too many soft links, or a loop of them");
    H5I_type_t kind = kind_of(file, name);
    if (kind == H5I_GROUP || kind == H5I_DATATYPE)
        return fail(H5C_ERR_NO_DATASET, "it is a %s, not a dataset",
                    kind == H5I_GROUP ? "group" : "named datatype");
    return rc;
}

static int load_storage(struct dataset *dataset)
{
    dataset->creation = H5Dget_create_plist(dataset->id);
    if (dataset->creation < 0)
        return fail_in_library();
    if (H5Pget_external_count(dataset->creation) != 0)
        return fail(H5C_ERR_UNSUPPORTED, "it has external storage: its data is in other files");
    switch (H5Pget_layout(dataset->creation)) {
    case H5D_CONTIGUOUS:
        dataset->storage = H5C_CONTIGUOUS;
        return H5C_OK;
    case H5D_COMPACT:
        dataset->storage = H5C_COMPACT;
        return H5C_OK;
    case H5D_CHUNKED:
        dataset->storage = H5C_CHUNKED;
        return H5C_OK;
    case H5D_VIRTUAL:
        return fail(H5C_ERR_UNSUPPORTED, "it is a virtual dataset");
    default:
        return fail_in_library();
    }
}

static int load_type(struct dataset *dataset)
{
    dataset->stored_type = H5Dget_type(dataset->id);
    return dataset->stored_type < 0 ? fail_in_library()
                                    : number_nearest(dataset->stored_type, &dataset->type);
}

static int load_shape(struct dataset *dataset)
{
    hsize_t shape[H5S_MAX_RANK], max_shape[H5S_MAX_RANK];
    dataset->space = H5Dget_space(dataset->id);
    if (dataset->space < 0)
        return fail_in_library();
    dataset->is_null = H5Sget_simple_extent_type(dataset->space) == H5S_NULL;
    dataset->rank = H5Sget_simple_extent_dims(dataset->space, shape, max_shape);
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
    dataset->id = H5Dopen2(dataset->file->id, dataset->name, H5P_DEFAULT);
    if (dataset->id < 0)
        return explain_failed_open(dataset->file, dataset->name);
    /* Storage comes first: asking a virtual dataset for its shape opens its sources. */
    int rc = load_storage(dataset);
    if (!rc)
        rc = load_type(dataset);
    if (!rc)
        rc = load_shape(dataset);
    if (!rc && dataset->storage == H5C_CHUNKED)
        rc = load_chunk_shape(dataset);
    /* Some versions of libhdf5 would copy from beyond their buffer. */
    if (!rc && dataset->storage == H5C_COMPACT &&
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

int dataset_get(struct file *file, const char *name, const struct dataset **found)
{
    for (size_t i = 0; i < n_kept; i++) {
        if (kept[i]->file == file && strcmp(kept[i]->name, name) == 0) {
            *found = put_first(take(i));
            return H5C_OK;
        }
    }
    if (n_kept == KEPT_DATASETS)
        dataset_free(take(KEPT_DATASETS - 1));
    struct dataset *dataset = malloc(sizeof *dataset);
    if (!dataset)
        return fail_for_memory();
    *dataset = (struct dataset){.file = file, .name = strdup(name)};
    int rc = dataset->name ? load(dataset) : fail_for_memory();
    if (rc)
        dataset_free(dataset);
    else
        *found = put_first(dataset);
    return rc;
}

void datasets_close_in(const struct file *file)
{
    for (size_t i = n_kept; i-- > 0;)
        if (kept[i]->file == file)
            dataset_free(take(i));
}

uint64_t dataset_bytes(const struct dataset *dataset)
{
    uint64_t bytes = dataset->is_null ? 0 : H5Tget_size(dataset->stored_type);
    return multiply_all(&bytes, dataset->shape, dataset->rank) ? bytes : UINT64_MAX;
}
