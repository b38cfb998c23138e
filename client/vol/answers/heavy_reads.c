#include "client/vol/answers/heavy_reads.h"

#include "client/vol/answers/own_layouts.h"
#include "client/vol/answers/virtual_datasets.h"

/* Rough costs of a read in libhdf5 that a direct read avoids. */
#define CHUNK_TIME (2 * MICROSECOND)
#define SIEVE_TIME (3 * MICROSECOND)
#define TIME_PER_FILTERED_BYTE 1
#define LEAST_GAIN (30 * MICROSECOND)
#define LEARNING_TIME (400 * MICROSECOND)
#define LEAST_SOURCE_BYTES MIB
#define FEW_ELEMENTS 4096
#define USUAL_CHUNK_CACHE_BYTES MIB

struct watched_dataset {
    struct table_entry entry;
    void *dataset;
    bool may_gain, is_filtered, is_chunked, is_virtual, has_native_reads;
    struct own_layout *own; /* NULL if only a worker can describe it */
    int rank;
    size_t element_size;
    uint64_t forgone;
    uint64_t shapes[]; /* the dataset's shape, and then a chunk's */
};

static struct table watched;

/* Its first read decides, since libhdf5 keeps the dataset once it has opened a source. */
static bool has_large_sources(const struct watched_dataset *watch, hid_t creation)
{
    size_t n_mappings = 0;
    uint64_t bytes = watch->element_size;
    hid_t access = native_dataset_id(watch->dataset, H5VL_DATASET_GET_DAPL);
    bool is_plain = dataset_access_is_plain(access);
    id_close(access);
    return is_plain && hdf5.H5Pget_virtual_count(creation, &n_mappings) >= 0 &&
           multiply_all(&bytes, watch->shapes, watch->rank) &&
           bytes / LEAST_SOURCE_BYTES >= n_mappings;
}

static void inspect(struct watched_dataset *watch)
{
    hid_t type = native_dataset_id(watch->dataset, H5VL_DATASET_GET_TYPE);
    hid_t creation = native_dataset_id(watch->dataset, H5VL_DATASET_GET_DCPL);
    watch->element_size = hdf5.H5Tget_size(type);
    watch->is_filtered = hdf5.H5Pget_nfilters(creation) > 0;
    watch->is_chunked = hdf5.H5Pget_chunk(creation, watch->rank,
                                          (hsize_t *)watch->shapes + watch->rank) == watch->rank;
    if (watch->is_chunked && watch->is_filtered)
        watch->own =
            own_layout_new(type, creation, watch->rank, watch->shapes, watch->shapes + watch->rank);
    watch->is_virtual = hdf5.H5Pget_layout(creation) == H5D_VIRTUAL;
    watch->may_gain = type >= 0 && creation >= 0 && watch->element_size > 0 &&
                      (!watch->is_virtual || has_large_sources(watch, creation));
    id_close(type);
    id_close(creation);
}

static struct watched_dataset *watch_of(void *dataset)
{
    struct watched_dataset *watch =
        (struct watched_dataset *)table_find(&watched, &dataset, sizeof dataset);
    if (watch)
        return watch;
    struct quiet quiet = quiet_begin();
    hsize_t shape[H5S_MAX_RANK];
    hid_t space = native_dataset_id(dataset, H5VL_DATASET_GET_SPACE);
    bool is_large = hdf5.H5Sget_simple_extent_npoints(space) > FEW_ELEMENTS;
    size_t rank = is_large ? (size_t)hdf5.H5Sget_simple_extent_dims(space, shape, NULL) : 0;
    id_close(space);
    if ((watch = malloc(sizeof *watch + 2 * rank * sizeof *shape))) {
        *watch = (struct watched_dataset){.dataset = dataset, .rank = (int)rank};
        memcpy(watch->shapes, shape, rank * sizeof *shape);
        if (is_large)
            inspect(watch);
    }
    quiet_end(quiet);
    if (watch && table_add(&watched, &watch->entry, &watch->dataset, sizeof dataset))
        return watch;
    free(watch);
    return NULL;
}

void heavy_reads_forget(void *dataset)
{
    virtual_dataset_release(dataset);
    struct watched_dataset *watch =
        (struct watched_dataset *)table_find(&watched, &dataset, sizeof dataset);
    if (watch) {
        table_remove(&watched, &watch->entry);
        free(watch->own);
    }
    free(watch);
}

static double gain_from_chunks(const struct watched_dataset *watch,
                               const struct file_selection *selection)
{
    const uint64_t *chunk_shape = watch->shapes + watch->rank;
    double n_chunks = 1, chunk_bytes = (double)watch->element_size,
           n = (double)selection->n_elements;
    for (int axis = 0; axis < watch->rank; axis++) {
        uint64_t length = MAX(chunk_shape[axis], 1);
        uint64_t n_along = selection->last[axis] / length - selection->first[axis] / length + 1;
        n_chunks *= (double)n_along;
        chunk_bytes *= (double)length;
    }
    n_chunks = MIN(n_chunks, n);
    bool stays_decoded =
        watch->has_native_reads && n_chunks * chunk_bytes <= USUAL_CHUNK_CACHE_BYTES;
    double decoded = stays_decoded ? n * (double)watch->element_size : n_chunks * chunk_bytes;
    return n_chunks * CHUNK_TIME + (watch->is_filtered ? decoded * TIME_PER_FILTERED_BYTE : 0);
}

/* Estimates how many nanoseconds a direct read would save. */
static double gain_from(const struct watched_dataset *watch, const struct file_selection *selection)
{
    if (watch->is_virtual)
        return LEARNING_TIME;
    if (watch->is_chunked)
        return gain_from_chunks(watch, selection);
    uint64_t n = selection->n_elements,
             span = selection_span(selection, watch->rank, watch->shapes);
    uint64_t row = selection->last[watch->rank - 1] - selection->first[watch->rank - 1] + 1;
    uint64_t n_pieces = selection->type == H5S_SEL_POINTS ? n : n / row;
    uint64_t n_sieves = span / MAX(SIEVE_BYTES / watch->element_size, 1);
    return span / 2 > n ? (double)MIN(n_pieces, n_sieves) * SIEVE_TIME : 0;
}

static bool is_worth_asking(const struct watched_dataset *watch)
{
    return watch->own || watch->forgone >= LEARNING_TIME;
}

static bool read_as_worker_describes(const struct native_file *file,
                                     const struct watched_dataset *watch,
                                     struct pinned_dataset found, const struct dataset_read *read,
                                     struct file_selection *selection)
{
    struct question question = {QUESTION_DETAILS, found.path, .aspect = ASPECT_HEADER};
    int rc =
        tools_look_up(found.client, found.pin, &question, ASK_WAIT, (const void **)&found.header);
    question = (struct question){QUESTION_DESCRIBE, .name = found.path};
    if (rc == H5C_OK)
        rc = tools_look_up(found.client, found.pin, &question, ASK_WAIT,
                           (const void **)&found.layout);
    bool is_done =
        !service_fallback(rc, NATIVE_FOR_READ) && !found.header->is_empty &&
        found.layout->kind == H5C_DATASET && found.layout->rank == watch->rank &&
        memcmp(found.layout->shape, watch->shapes, (size_t)watch->rank * sizeof *watch->shapes) ==
            0 &&
        native_address(watch->dataset, H5I_DATASET) == found.layout->address &&
        (!watch->is_virtual ||
         (found.layout->type->number &&
          virtual_dataset_claim(file, found.pin, watch->dataset, found.layout->address))) &&
        read_pinned(&found, read, selection) == ANSWERED;
    tools_drop(found.header);
    tools_drop(found.layout);
    return is_done;
}

static bool read_through_pin(const struct native_file *file, struct watched_dataset *watch,
                             const struct dataset_read *read, struct file_selection *selection)
{
    /* An own layout is not complete, so it gets a spelling that no cached object has. */
    char own_name[2 + sizeof(object_path)] = "./", *path = own_name + 2;
    h5c_client *client = service_client();
    h5c_file *pin = client && native_path_of(watch->dataset, H5I_DATASET, path)
                        ? tools_watched_open(file->fd, client, file->path).pin
                        : NULL;
    if (!pin) {
        watch->may_gain = false;
        return false;
    }
    if (watch->own && !own_layout_teach(watch->own, watch->dataset, client, pin, own_name)) {
        free(watch->own);
        watch->own = NULL;
    }
    if (watch->own) {
        struct pinned_dataset own = {client, pin, own_name, &watch->own->header,
                                     &watch->own->layout};
        watch->may_gain = read_pinned(&own, read, selection) == ANSWERED;
    } else if (is_worth_asking(watch)) {
        struct pinned_dataset unknown = {client, pin, .path = path};
        watch->may_gain = read_as_worker_describes(file, watch, unknown, read, selection);
    } else {
        return false;
    }
    return watch->may_gain;
}

bool heavy_read(void *dataset, struct dataset_read *read)
{
    struct native_file *file = native_file_to_help(dataset, H5I_DATASET);
    struct watched_dataset *watch = file ? watch_of(dataset) : NULL;
    struct file_selection selection;
    if (!watch || !watch->may_gain ||
        selection_measure(read->file_space, watch->rank, watch->shapes, &selection))
        return false; /* NOLINT(*.Malloc): the table holds the watch */
    double gain = selection.n_elements ? gain_from(watch, &selection) : 0;
    watch->forgone += gain < LEAST_GAIN ? 0 : (uint64_t)MIN(gain, LEARNING_TIME);
    read->follows_native_open = !file->was_helped;
    bool is_done = gain >= LEAST_GAIN && is_worth_asking(watch) &&
                   read_through_pin(file, watch, read, &selection);
    file->was_helped |= is_done;
    watch->has_native_reads |= !is_done;
    return is_done;
}
