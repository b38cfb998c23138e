#include "client/vol/answers/dataspaces.h"

#define MOST_LIST_BYTES (256 * MIB)
#define RUNS_AT_ONCE 256

static bool is_valid_selection(hid_t space)
{
    return id_is(space, H5I_DATASPACE) && hdf5.H5Sselect_valid(space) > 0;
}

fallback selection_measure(hid_t space, int rank, const uint64_t *shape,
                           struct file_selection *selection)
{
    selection->list = NULL;
    selection->type = H5S_SEL_ALL;
    selection->n_elements = 1;
    if (space != H5S_ALL) {
        hsize_t extent[H5S_MAX_RANK];
        if (!is_valid_selection(space) ||
            hdf5.H5Sget_simple_extent_dims(space, extent, NULL) != rank ||
            (rank > 0 && memcmp(extent, shape, (size_t)rank * sizeof *shape) != 0))
            return NATIVE_FOR_READ;
        selection->type = hdf5.H5Sget_select_type(space);
        selection->n_elements = (uint64_t)hdf5.H5Sget_select_npoints(space);
    } else if (!multiply_all(&selection->n_elements, shape, rank)) {
        return NATIVE_FOR_READ;
    }
    for (int axis = 0; axis < rank; axis++) {
        selection->first[axis] = 0;
        selection->last[axis] = shape[axis] - 1;
    }
    if (selection->type == H5S_SEL_ALL || selection->n_elements == 0)
        return ANSWERED;
    return rank == 0 || hdf5.H5Sget_select_bounds(space, (hsize_t *)selection->first,
                                                  (hsize_t *)selection->last) < 0
               ? NATIVE_FOR_READ
               : ANSWERED;
}

uint64_t selection_span(const struct file_selection *selection, int rank, const uint64_t *shape)
{
    uint64_t distance = 0;
    for (int axis = 0; axis < rank; axis++)
        distance = distance * shape[axis] + selection->last[axis] - selection->first[axis];
    return selection->n_elements ? distance + 1 : 0;
}

static uint64_t *allocate_list(uint64_t n, size_t width)
{
    return n <= MOST_LIST_BYTES / sizeof(uint64_t) / width ? malloc(n * width * sizeof(uint64_t))
                                                           : NULL;
}

/* Starts from the bounding box, which includes the selection's offset, unlike the slab's start. */
static bool take_regular(hid_t space, int rank, struct file_selection *selection,
                         h5c_request *request)
{
    hsize_t stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if (hdf5.H5Sis_regular_hyperslab(space) <= 0 ||
        hdf5.H5Sget_regular_hyperslab(space, NULL, stride, count, block) < 0)
        return false;
    for (int axis = 0; axis < rank; axis++) {
        bool is_solid = count[axis] == 1 || stride[axis] == block[axis];
        if (!is_solid && block[axis] != 1)
            return false;
        selection->count[axis] = count[axis] * block[axis];
        selection->stride[axis] = is_solid ? 1 : stride[axis];
    }
    request->stride = selection->stride;
    return true;
}

/* A block is its first corner, then its last. Returns the one axis where blocks differ, or -1. */
static int only_varying_axis(const uint64_t *blocks, uint64_t n_blocks, int rank)
{
    int varying = -1;
    size_t width = 2 * (size_t)rank;
    for (size_t i = width; i < n_blocks * width; i++) {
        int axis = (int)(i % (size_t)rank);
        if (blocks[i] == blocks[i % width] || axis == varying)
            continue;
        if (varying >= 0)
            return -1;
        varying = axis;
    }
    return varying;
}

/* Recognises blocks that differ on one axis only, as h5py selects for a list of indices. */
static bool take_indices(hid_t space, int rank, struct file_selection *selection,
                         h5c_request *request)
{
    uint64_t n_blocks = (uint64_t)hdf5.H5Sget_select_hyper_nblocks(space), across = 1;
    uint64_t *blocks = allocate_list(n_blocks, 2 * (size_t)rank);
    int axis =
        blocks && hdf5.H5Sget_select_hyper_blocklist(space, 0, n_blocks, (hsize_t *)blocks) >= 0
            ? only_varying_axis(blocks, n_blocks, rank)
            : -1;
    for (int other = 0; other < rank; other++) {
        selection->count[other] = selection->last[other] - selection->first[other] + 1;
        across *= other == axis ? 1 : selection->count[other];
    }
    uint64_t n = 0, n_wanted = selection->n_elements / across;
    uint64_t *indices = axis >= 0 ? allocate_list(n_wanted, 1) : NULL;
    for (uint64_t i = 0; indices && i < n_blocks; i++) {
        const uint64_t *block = blocks + 2 * i * (size_t)rank + axis;
        for (uint64_t index = block[0]; index <= block[rank] && n < n_wanted; index++)
            indices[n++] = index - blocks[axis] + selection->first[axis];
    }
    free(blocks);
    request->indices = selection->list = indices;
    request->n_indices = n;
    request->index_axis = MAX(axis, 0);
    return indices;
}

typedef void run_handler(uint64_t offset, size_t length, void *context);

/* Calls `handle` for each contiguous run, in order. An element counts as `element_size` units. */
static bool for_each_run(hid_t space, size_t element_size, uint64_t n_elements, run_handler *handle,
                         void *context)
{
    hid_t iterator =
        hdf5.H5Ssel_iter_create(space, element_size, H5S_SEL_ITER_SHARE_WITH_DATASPACE);
    if (iterator < 0)
        return false;
    hsize_t offsets[RUNS_AT_ONCE];
    size_t lengths[RUNS_AT_ONCE], n_runs = 0, n_taken = 0;
    while (n_elements > 0 &&
           hdf5.H5Ssel_iter_get_seq_list(iterator, RUNS_AT_ONCE, n_elements, &n_runs, &n_taken,
                                         offsets, lengths) >= 0 &&
           n_taken > 0) {
        for (size_t i = 0; i < n_runs; i++)
            handle(offsets[i], lengths[i], context);
        n_elements -= n_taken;
    }
    hdf5.H5Ssel_iter_close(iterator);
    return n_elements == 0;
}

struct point_writer {
    const struct layout *layout;
    uint64_t *next;
};

static void write_points(uint64_t offset, size_t length, void *context)
{
    struct point_writer *writer = context;
    int rank = writer->layout->rank;
    for (; length > 0; length--, offset++, writer->next += rank) {
        uint64_t rest = offset;
        for (int axis = rank - 1; axis > 0; rest /= writer->layout->shape[axis--])
            writer->next[axis] = rest % writer->layout->shape[axis];
        writer->next[0] = rest;
    }
}

fallback selection_to_request(hid_t space, const struct layout *layout,
                              struct file_selection *selection, h5c_request *request)
{
    if (selection->type == H5S_SEL_ALL)
        return ANSWERED;
    int rank = request->rank = layout->rank;
    if (selection->type == H5S_SEL_HYPERSLABS && (take_regular(space, rank, selection, request) ||
                                                  take_indices(space, rank, selection, request))) {
        request->start = selection->first;
        request->count = selection->count;
        return ANSWERED;
    }
    request->points = selection->list = allocate_list(selection->n_elements, (size_t)rank);
    request->n_points = selection->n_elements;
    return selection->list && for_each_run(space, 1, selection->n_elements, write_points,
                                           &(struct point_writer){layout, selection->list})
               ? ANSWERED
               : NATIVE_FOR_READ;
}

fallback memory_select(hid_t space, uint64_t n_elements, struct memory_selection *memory)
{
    memory->space = space;
    memory->packed = memory->buffer;
    if (space == H5S_ALL || space == H5S_BLOCK)
        return ANSWERED;
    if (!is_valid_selection(space) || (uint64_t)hdf5.H5Sget_select_npoints(space) != n_elements)
        return NATIVE_FOR_READ;
    H5S_sel_type type = hdf5.H5Sget_select_type(space);
    if (type == H5S_SEL_ALL || n_elements == 0)
        return ANSWERED;
    uint64_t shape[H5S_MAX_RANK], offset = 0;
    struct file_selection box;
    int rank = hdf5.H5Sget_simple_extent_dims(space, (hsize_t *)shape, NULL);
    if (rank <= 0 || selection_measure(space, rank, shape, &box))
        return NATIVE_FOR_READ;
    for (int axis = 0; axis < rank; axis++)
        offset = offset * shape[axis] + box.first[axis];
    bool is_packed = type == H5S_SEL_HYPERSLABS && selection_span(&box, rank, shape) == n_elements;
    memory->packed = is_packed ? memory->buffer + offset * memory->element_size : NULL;
    return ANSWERED;
}

struct run_copier {
    char *buffer, *next;
    bool gathers;
};

static void copy_run(uint64_t offset, size_t length, void *context)
{
    struct run_copier *copier = context;
    char *scattered = copier->buffer + offset;
    memcpy(copier->gathers ? copier->next : scattered, copier->gathers ? scattered : copier->next,
           length);
    copier->next += length;
}

fallback memory_copy(const struct memory_selection *memory, char *elements, uint64_t n_elements,
                     bool gathers)
{
    struct run_copier copier = {memory->packed ? memory->packed : memory->buffer, elements,
                                gathers};
    if (memory->packed)
        copy_run(0, n_elements * memory->element_size, &copier);
    else if (!for_each_run(memory->space, memory->element_size, n_elements, copy_run, &copier))
        return NATIVE_FOR_READ;
    return ANSWERED;
}
