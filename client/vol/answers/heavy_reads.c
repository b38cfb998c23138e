#include "client/vol/answers/heavy_reads.h"

#include "client/vol/answers/places.h"
#include "client/vol/state/native_files.h"

/* Rough costs of a read in libhdf5 that a direct read avoids. */
#define CHUNK_TIME (2 * MICROSECOND)
#define SIEVE_TIME (3 * MICROSECOND)
#define TIME_PER_FILTERED_BYTE 1
#define LEAST_GAIN (30 * MICROSECOND)
#define LEARNING_TIME (2 * MILLISECOND)
#define FEW_ELEMENTS 4096
#define USUAL_CHUNK_CACHE_BYTES MIB

struct watched_dataset {
    struct table_entry entry;
    void *dataset;
    bool may_gain, is_filtered, is_chunked;
    int rank;
    size_t element_size;
    uint64_t forgone;
    uint64_t shapes[]; /* the dataset's shape, and then a chunk's */
};

static struct table watched;

static hid_t id_from(void *dataset, H5VL_dataset_get_t what)
{
    H5VL_dataset_get_args_t get = {.op_type = what};
    hid_t *id = what == H5VL_DATASET_GET_SPACE  ? &get.args.get_space.space_id
                : what == H5VL_DATASET_GET_TYPE ? &get.args.get_type.type_id
                                                : &get.args.get_dcpl.dcpl_id;
    return hdf5.native->dataset_cls.get(dataset, &get, *hdf5.usual_transfer, NULL) < 0
               ? H5I_INVALID_HID
               : *id;
}

static void inspect(struct watched_dataset *watch)
{
    hid_t type = id_from(watch->dataset, H5VL_DATASET_GET_TYPE);
    hid_t creation = id_from(watch->dataset, H5VL_DATASET_GET_DCPL);
    watch->element_size = hdf5.H5Tget_size(type);
    watch->is_filtered = hdf5.H5Pget_nfilters(creation) > 0;
    watch->is_chunked = hdf5.H5Pget_chunk(creation, watch->rank,
                                          (hsize_t *)watch->shapes + watch->rank) == watch->rank;
    watch->may_gain = type >= 0 && creation >= 0 && watch->element_size > 0;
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
    hid_t space = id_from(dataset, H5VL_DATASET_GET_SPACE);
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
    struct table_entry *entry = table_find(&watched, &dataset, sizeof dataset);
    if (entry)
        table_remove(&watched, entry);
    free(entry);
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
    bool stays_decoded = n_chunks * chunk_bytes <= USUAL_CHUNK_CACHE_BYTES;
    double decoded = stays_decoded ? n * (double)watch->element_size : n_chunks * chunk_bytes;
    return n_chunks * CHUNK_TIME + (watch->is_filtered ? decoded * TIME_PER_FILTERED_BYTE : 0);
}

/* Estimates how many nanoseconds a direct read would save. */
static double gain_from(const struct watched_dataset *watch, const struct file_selection *selection)
{
    if (watch->is_chunked)
        return gain_from_chunks(watch, selection);
    uint64_t n = selection->n_elements,
             span = selection_span(selection, watch->rank, watch->shapes);
    uint64_t row = selection->last[watch->rank - 1] - selection->first[watch->rank - 1] + 1;
    uint64_t n_pieces = selection->type == H5S_SEL_POINTS ? n : n / row;
    uint64_t n_sieves = span / MAX(SIEVE_BYTES / watch->element_size, 1);
    return span / 2 > n ? (double)MIN(n_pieces, n_sieves) * SIEVE_TIME : 0;
}

static bool is_at(void *dataset, uint64_t address)
{
    H5O_info2_t info;
    H5VL_object_get_args_t get = {H5VL_OBJECT_GET_INFO, .args.get_info = {H5O_INFO_BASIC, &info}};
    return hdf5.native->object_cls.get(dataset, &(H5VL_loc_params_t){.obj_type = H5I_DATASET}, &get,
                                       *hdf5.usual_transfer, NULL) >= 0 &&
           address_of(&info.token) == address;
}

static bool read_through_pin(const struct native_file *file, const struct watched_dataset *watch,
                             const struct dataset_read *read, struct file_selection *selection)
{
    object_path path;
    h5c_client *client = service_client();
    const h5c_file *pin = client && native_path_of(watch->dataset, H5I_DATASET, path)
                              ? tools_watched_open(file->fd, client, file->path).pin
                              : NULL;
    if (!pin)
        return false;
    struct pinned_dataset found = {client, pin, path, NULL, NULL};
    struct question question = {QUESTION_DETAILS, path, .aspect = ASPECT_HEADER};
    int rc = tools_look_up(client, pin, &question, ASK_WAIT, (const void **)&found.header);
    question = (struct question){QUESTION_DESCRIBE, .name = path};
    if (rc == H5C_OK)
        rc = tools_look_up(client, pin, &question, ASK_WAIT, (const void **)&found.layout);
    bool is_done = !service_fallback(rc, NATIVE_FOR_READ) && !found.header->is_empty &&
                   found.layout->kind == H5C_DATASET && found.layout->rank == watch->rank &&
                   memcmp(found.layout->shape, watch->shapes,
                          (size_t)watch->rank * sizeof *watch->shapes) == 0 &&
                   is_at(watch->dataset, found.layout->address) &&
                   read_pinned(&found, read, selection) == ANSWERED;
    tools_drop(found.header);
    tools_drop(found.layout);
    return is_done;
}

bool heavy_read(void *dataset, const struct dataset_read *read)
{
    const struct native_file *file = native_file_to_help(dataset, H5I_DATASET);
    struct watched_dataset *watch =
        file && file->open.size > SIEVE_BYTES ? watch_of(dataset) : NULL;
    struct file_selection selection;
    if (!watch || !watch->may_gain ||
        selection_measure(read->file_space, watch->rank, watch->shapes, &selection))
        return false; /* NOLINT(*.Malloc): the table holds the watch */
    double gain = selection.n_elements ? gain_from(watch, &selection) : 0;
    if (gain < LEAST_GAIN)
        return false;
    watch->forgone += (uint64_t)MIN(gain, LEARNING_TIME);
    if (watch->forgone < LEARNING_TIME)
        return false;
    return watch->may_gain = read_through_pin(file, watch, read, &selection);
}
