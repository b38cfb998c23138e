#include "server/worker/files/metadata_cache.h"

#include <string.h>

#include "server/worker/runtime/memory_limit.h"

/* libhdf5 counts an entry's size on disk. A parsed object header takes about ten times that. */
#define COLD_BYTES (4 * KIB)
#define HOT_BYTES (512 * KIB)
#define LARGEST_BYTES (128 * MIB) /* libhdf5's maximum */
#define HOT_MAX_ENTRIES 8192
#define HOT_FILES 4
#define EPOCH_ACCESSES 100 /* libhdf5's minimum */

struct hot_file {
    struct hdf5_file *file;
    size_t capacity;
};

static struct hot_file hot[HOT_FILES]; /* the most recently used first */
static size_t n_hot;
static H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};

static H5AC_cache_config_t *config_for(size_t capacity)
{
    config.initial_size = config.min_size = config.max_size = capacity;
    return &config;
}

bool metadata_cache_install(hid_t access)
{
    if (H5Pget_mdc_config(access, &config) < 0)
        return false;
    config.set_initial_size = true;
    config.incr_mode = H5C_incr__off;
    config.flash_incr_mode = H5C_flash_incr__off;
    config.decr_mode = H5C_decr__off;
    return H5Pset_mdc_config(access, config_for(COLD_BYTES)) >= 0;
}

static void resize(const struct hdf5_file *file, size_t from, size_t to)
{
    if (to != from)
        H5Fset_mdc_config(file->id, config_for(to));
    /* libhdf5 evicts the excess only when the cache is next used, so make a cheap lookup. */
    if (to < from)
        H5Aexists(file->id, "-");
}

/* Takes the file off the hot list, and returns the capacity of its cache. */
static size_t take(const struct hdf5_file *file)
{
    for (size_t i = 0; i < n_hot; i++) {
        if (hot[i].file == file) {
            size_t capacity = hot[i].capacity;
            memmove(&hot[i], &hot[i + 1], (--n_hot - i) * sizeof *hot);
            return capacity;
        }
    }
    return COLD_BYTES;
}

static void cool(struct hdf5_file *file)
{
    resize(file, take(file), COLD_BYTES);
    file->disk.traffic = (struct metadata_traffic){0};
}

/* An old-style group keeps all its names in one block. Every lookup rereads it unless it fits. */
static size_t hot_capacity(const struct metadata_traffic *traffic)
{
    uint64_t capacity = HOT_BYTES;
    for (size_t i = 0; i < NOTED_LARGE_BLOCKS; i++)
        capacity += traffic->large_blocks[i].size;
    return MIN(capacity, LARGEST_BYTES);
}

/* Whether small entries have taken over the room that was made for large blocks. */
static bool is_crowded(const struct hdf5_file *file)
{
    int n_entries = 0;
    H5Fget_mdc_size(file->id, NULL, NULL, NULL, &n_entries);
    return n_entries > HOT_MAX_ENTRIES;
}

static void heat(struct hdf5_file *file, size_t wanted)
{
    size_t capacity = take(file);
    if (n_hot == HOT_FILES)
        cool(hot[HOT_FILES - 1].file);
    memmove(&hot[1], &hot[0], n_hot++ * sizeof *hot);
    hot[0] = (struct hot_file){file, wanted};
    resize(file, capacity, wanted);
}

void metadata_cache_adapt(struct hdf5_file *file)
{
    if (file->disk.traffic.bytes <= COLD_BYTES)
        return;
    size_t wanted = hot_capacity(&file->disk.traffic);
    if (wanted > HOT_BYTES && is_crowded(file))
        cool(file);
    else
        heat(file, wanted);
}

void metadata_cache_widen(struct hdf5_file *file, enum scan_kind kind)
{
    /* The driver sees global heaps as raw data, so their reads would never make the file hot. */
    file->disk.traffic.bytes += HOT_BYTES;
    heat(file, MIN(hot_capacity(&file->disk.traffic) + memory_allowance() / kind, LARGEST_BYTES));
}

/* Even the smallest cache keeps the last entry used, so make that entry age out instead. */
void metadata_cache_empty(struct hdf5_file *file)
{
    H5AC_cache_config_t ageing = *config_for(COLD_BYTES);
    ageing.min_size = KIB;
    ageing.decr_mode = H5C_decr__age_out;
    ageing.epoch_length = EPOCH_ACCESSES;
    ageing.epochs_before_eviction = 1;
    H5Fset_mdc_config(file->id, &ageing);
    for (int i = 0; i < 3 * EPOCH_ACCESSES; i++)
        H5Aexists(file->id, "-");
    take(file);
    H5Fset_mdc_config(file->id, config_for(COLD_BYTES));
}

void metadata_cache_measure(const struct hdf5_file *file, struct metadata_use *use)
{
    size_t bytes = 0;
    double rate = 0;
    H5Fget_mdc_size(file->id, NULL, NULL, &bytes, NULL);
    H5Fget_mdc_hit_rate(file->id, &rate);
    H5Freset_mdc_hit_rate_stats(file->id);
    use->bytes = bytes;
    use->hit_ppm = (uint64_t)(rate * MILLION);
}

void metadata_cache_forget(const struct hdf5_file *file)
{
    take(file);
}
