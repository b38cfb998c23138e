/* QUESTION_READ: served reads. The whole selection is validated before anything is read. */
#include <endian.h>

#include "server/worker/answers/answering.h"
#include "server/worker/answers/packing.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/hdf5/plugins.h"
#include "server/worker/runtime/memory_limit.h"
#include "server/worker/types/number_type.h"

#define NUMBERS_PER_BOX_AXIS 3
/* If several elements point to more than this, the reader must ask for fewer. */
#define HEAP_MAX_BYTES (16 * MIB)
#define HEAP_BLOCK_BYTES (64 * KIB)
/* Each H5Dread that converts clears two buffers, by default of 1 MiB. */
#define CONVERSION_BYTES (64 * KIB)
/* A pointer is at most this many times larger in the file. The buffers must hold one element. */
#define CONVERSION_GROWTH 5

struct hyperslab {
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK];
    uint64_t n_elements; /* UINT64_MAX if too many to count */
};

/* Where libhdf5 puts strings and sequences. */
struct vlen_heap {
    msgpack_zone *zone;
    uint64_t room;
};

static uint64_t number_at(const struct question *question, size_t index)
{
    uint64_t number;
    memcpy(&number, question->selections.data + index * sizeof number, sizeof number);
    return le64toh(number);
}

static int failure_out_of_range(const struct dataset *dataset, int axis)
{
    return failure(H5C_ERR_RANGE, "the selection goes beyond axis %d, whose length is %ju", axis,
                   (uintmax_t)dataset->shape[axis]);
}

static int decode_box(const struct dataset *dataset, const struct question *question, size_t index,
                      struct hyperslab *box)
{
    uint64_t counts[H5C_MAX_RANK];
    for (int axis = 0; axis < dataset->rank; axis++) {
        size_t at = (index * (size_t)dataset->rank + (size_t)axis) * NUMBERS_PER_BOX_AXIS;
        uint64_t start = number_at(question, at), count = number_at(question, at + 2);
        uint64_t stride = count > 1 ? number_at(question, at + 1) : 1;
        uint64_t length = dataset->shape[axis];
        if (stride == 0)
            return failure(H5C_ERR_INVALID, "the stride on axis %d is zero", axis);
        if (count > 0 && (start >= length || count - 1 > (length - 1 - start) / stride))
            return failure_out_of_range(dataset, axis);
        box->start[axis] = start;
        box->stride[axis] = stride;
        box->count[axis] = counts[axis] = count;
    }
    box->n_elements = !dataset->is_null;
    if (!multiply_all(&box->n_elements, counts, dataset->rank))
        box->n_elements = UINT64_MAX;
    return H5C_OK;
}

static int count_boxes(const struct dataset *dataset, const struct question *question,
                       uint64_t *n_elements)
{
    for (size_t i = 0; i < question->n_selections; i++) {
        struct hyperslab box = {0};
        int rc = decode_box(dataset, question, i, &box);
        if (rc)
            return rc;
        *n_elements += MIN(box.n_elements, UINT64_MAX - *n_elements);
    }
    return H5C_OK;
}

static int count_points(const struct dataset *dataset, const struct question *question,
                        uint64_t *n_elements)
{
    if (dataset->is_null && question->n_selections > 0)
        return failure(H5C_ERR_RANGE, "it has no elements");
    for (size_t point = 0, at = 0; point < question->n_selections; point++)
        for (int axis = 0; axis < dataset->rank; axis++)
            if (number_at(question, at++) >= dataset->shape[axis])
                return failure_out_of_range(dataset, axis);
    *n_elements = question->n_selections;
    return H5C_OK;
}

static int count_elements(const struct dataset *dataset, const struct question *question,
                          uint64_t *n_elements)
{
    size_t per_axis = (question->points ? 1 : NUMBERS_PER_BOX_AXIS) * sizeof(uint64_t);
    if (question->selections.size != question->n_selections * (size_t)dataset->rank * per_axis)
        return failure(H5C_ERR_RANGE, "the selection does not have the dataset's %d axes",
                       dataset->rank);
    return (question->points ? count_points : count_boxes)(dataset, question, n_elements);
}

/* Reads what is selected in the dataset's space, into an array of the given shape. */
static int read_selected(const struct dataset *dataset, hid_t transfer, int rank,
                         const hsize_t *shape, char *out)
{
    hid_t memory = H5Screate_simple(rank, shape, NULL);
    if (memory < 0)
        return failure_in_hdf5();
    herr_t read;
    IGNORING_LEAKS(
        read = H5Dread(dataset->id, dataset->type_id, memory, dataset->space, transfer, out));
    int rc = read < 0 ? failure_in_hdf5() : H5C_OK;
    H5Sclose(memory);
    return rc;
}

static int read_boxes(const struct dataset *dataset, const struct question *question,
                      hid_t transfer, char *out)
{
    for (size_t i = 0; i < question->n_selections; i++) {
        struct hyperslab box = {0};
        decode_box(dataset, question, i, &box);
        if (box.n_elements == 0)
            continue;
        if (dataset->rank > 0 && H5Sselect_hyperslab(dataset->space, H5S_SELECT_SET, box.start,
                                                     box.stride, box.count, NULL) < 0)
            return failure_in_hdf5();
        /* Unless memory has the box's shape, libhdf5 maps chunks to it element by element. */
        int rc = read_selected(dataset, transfer, dataset->rank, box.count, out);
        if (rc)
            return rc;
        out += box.n_elements * dataset->element->stored_size;
    }
    return H5C_OK;
}

static int read_points(const struct dataset *dataset, const struct question *question,
                       hid_t transfer, char *out)
{
    hsize_t n_points = question->n_selections,
            *coordinates = memory_require(malloc(question->selections.size));
    for (size_t i = 0; i < question->selections.size / sizeof *coordinates; i++)
        coordinates[i] = number_at(question, i);
    herr_t selected = H5Sselect_elements(dataset->space, H5S_SELECT_SET, n_points, coordinates);
    free(coordinates);
    int rc = selected < 0 ? failure_in_hdf5() : read_selected(dataset, transfer, 1, &n_points, out);
    H5Sselect_all(dataset->space); /* frees the list of points */
    return rc;
}

/* `out` must be zeroed: if the fill time is "never", libhdf5 skips what was never written. */
static int read_stored(const struct dataset *dataset, const struct question *question,
                       hid_t transfer, char *out)
{
    /* A scalar has no axes, so read its points as boxes of one element each. */
    bool points = question->points && dataset->rank > 0;
    int rc = (points ? read_points : read_boxes)(dataset, question, transfer, out);
    if (rc != H5C_ERR_CORRUPT)
        return rc;
    if (strstr(failure_cause(), "no data can be read"))
        return failure(H5C_ERR_UNSUPPORTED, UNDEFINED_CAUSE);
    return plugins_check(dataset->creation) ? H5C_ERR_FILTER : rc;
}

static int read_in_place(const struct dataset *dataset, const struct question *question, size_t n,
                         struct buffer *body)
{
    size_t size = n * dataset->element->stored_size;
    char *out = buffer_reserve(body, MAX(size, question->type ? n * question->type->size : 0));
    if (!out)
        return failure_for_memory();
    body->size = size;
    int rc = read_stored(dataset, question, H5P_DEFAULT, memset(out, 0, size));
    if (rc || !question->type)
        return rc;
    return number_type_convert(dataset->element->stored_number, question->type, n, body);
}

static void *heap_allocate(size_t size, void *context)
{
    struct vlen_heap *heap = context;
    void *memory = size <= heap->room ? msgpack_zone_malloc(heap->zone, size) : NULL;
    if (memory)
        heap->room -= size;
    else
        failure_for_memory();
    return memory;
}

static void heap_keep(void *memory, void *context)
{
    (void)memory, (void)context;
}

static int read_with_heap(const struct dataset *dataset, const struct question *question,
                          struct vlen_heap *heap, char *out)
{
    static hid_t transfer;
    if (transfer <= 0)
        transfer = H5Pcreate(H5P_DATASET_XFER);
    size_t buffer_size = MAX(CONVERSION_BYTES, CONVERSION_GROWTH * dataset->element->stored_size);
    if (H5Pset_vlen_mem_manager(transfer, heap_allocate, heap, heap_keep, NULL) < 0 ||
        H5Pset_buffer(transfer, buffer_size, NULL, NULL) < 0)
        return failure_in_hdf5();
    return read_stored(dataset, question, transfer, out);
}

static int read_values(const struct dataset *dataset, const struct question *question, size_t n,
                       struct buffer *body)
{
    const struct element_type *element = dataset->element;
    uint64_t max_heap = MIN(memory_allowance(), n > 1 ? HEAP_MAX_BYTES : UINT64_MAX);
    struct vlen_heap heap = {memory_require(msgpack_zone_new(HEAP_BLOCK_BYTES)), max_heap};
    char *stored = memory_require(calloc(n, element->stored_size));
    if (element->type.has_pointers && n > SCAN_MIN_STEPS)
        metadata_cache_widen(dataset->file, SCAN_OF_HEAPS);
    int rc = read_with_heap(dataset, question, &heap, stored);
    if (!rc)
        rc = pack_values(dataset->file, element, stored, n, max_heap,
                         question->gives_addresses ? NAME_BY_ADDRESS : NAME_BY_PATH, body);
    if (rc == H5C_ERR_LIMIT && max_heap == HEAP_MAX_BYTES)
        rc = failure(rc, "the elements point to more than one answer may hold");
    release_elements(element, stored, n, false);
    free(stored);
    msgpack_zone_free(heap.zone);
    return rc;
}

int answer_read(const struct dataset *dataset, const struct question *question, struct buffer *body)
{
    if (dataset_is_elsewhere(dataset))
        return failure(H5C_ERR_UNSUPPORTED,
                       "its data is in other files, which the reader must open");
    uint64_t n = 0;
    int rc = count_elements(dataset, question, &n);
    if (rc || n == 0)
        return rc;
    const struct element_type *element = dataset->element;
    const h5c_datatype *type = question->type ? question->type : &element->type;
    if (n > memory_allowance() / MAX(type->size, element->stored_size))
        return failure_for_memory();
    bool in_place = question->type || element_is_plain(element);
    return (in_place ? read_in_place : read_values)(dataset, question, n, body);
}
