#include "client/src/select/subscripts.h"

#include <inttypes.h>

#include "client/src/base/error.h"

int subscripts_by_axis(const h5c_request *request, int rank, const h5c_subscript **by_axis)
{
    static const h5c_subscript everything = {H5C_SLICE, H5C_OMITTED, H5C_OMITTED, 1, NULL, 0};
    const h5c_subscript *given = request->subscripts;
    size_t n_of_kind[H5C_ELLIPSIS + 1] = {0};
    for (size_t i = 0; i < request->n_subscripts; i++) {
        if ((unsigned)given[i].kind > H5C_ELLIPSIS)
            return FAIL(H5C_ERR_INVALID, "subscript %zu is of no known kind", i);
        n_of_kind[given[i].kind]++;
    }
    if (n_of_kind[H5C_ELLIPSIS] > 1 || n_of_kind[H5C_INDEX_LIST] > 1)
        return FAIL(H5C_ERR_INVALID, "there can be only one %s",
                    n_of_kind[H5C_ELLIPSIS] > 1 ? "'...'" : "list of indices");
    size_t n_named = request->n_subscripts - n_of_kind[H5C_ELLIPSIS];
    if (n_named > (size_t)rank)
        return FAIL(H5C_ERR_RANGE, "too many indices: %zu, for a dataset of rank %d", n_named,
                    rank);

    for (int axis = 0; axis < rank; axis++)
        by_axis[axis] = &everything;
    for (size_t i = 0, axis = 0; i < request->n_subscripts; i++) {
        if (given[i].kind == H5C_ELLIPSIS)
            axis += (size_t)rank - n_named;
        else
            by_axis[axis++] = &given[i];
    }
    return H5C_OK;
}

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

int subscript_index(int64_t given, int axis, uint64_t length, uint64_t *index)
{
    *index = (uint64_t)given + (given < 0 ? length : 0);
    if (given < 0 ? magnitude(given) <= length : *index < length)
        return H5C_OK;
    return FAIL(H5C_ERR_RANGE, "index %" PRId64 " is out of range for axis %d, of length %" PRIu64,
                given, axis, length);
}

/* How many elements come before `bound`, counting along the axis in the given direction. */
static uint64_t distance_to(int64_t bound, uint64_t length, bool backward)
{
    uint64_t size = magnitude(bound);
    if (!backward)
        return bound < 0 ? length - MIN(size, length) : MIN(size, length);
    if (bound < 0)
        return MIN(size - 1, length);
    return size < length ? length - 1 - size : 0;
}

int subscript_run(const h5c_subscript *subscript, int axis, uint64_t length, struct run *run,
                  struct arrangement *arrangement)
{
    run->start = 0;
    run->step = run->count = 1;
    if (subscript->kind == H5C_INDEX) {
        arrangement->dropped |= UINT32_C(1) << axis;
        return subscript_index(subscript->start, axis, length, &run->start);
    }
    int64_t given_step = subscript->step == H5C_OMITTED ? 1 : subscript->step;
    if (given_step == 0)
        return FAIL(H5C_ERR_INVALID, "a step cannot be zero");
    bool backward = given_step < 0;
    uint64_t step = magnitude(given_step);
    uint64_t from =
        subscript->start == H5C_OMITTED ? 0 : distance_to(subscript->start, length, backward);
    uint64_t to =
        subscript->stop == H5C_OMITTED ? length : distance_to(subscript->stop, length, backward);
    run->count = from < to ? divide_up(to - from, step) : 0;
    if (run->count > 0)
        run->start = backward ? length - 1 - from - (run->count - 1) * step : from;
    if (run->count > 1) {
        run->step = step;
        arrangement->reversed |= (uint32_t)backward << axis;
    }
    return H5C_OK;
}

static void exchange(char *restrict a, char *restrict b, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* Reverses each series of `length` items in the `size` bytes at `data`. */
static void reverse_each(char *data, size_t size, size_t length, size_t item_size)
{
    for (char *series = data; series < data + size; series += length * item_size)
        for (size_t i = 0; i < length / 2; i++)
            exchange(series + i * item_size, series + (length - 1 - i) * item_size, item_size);
}

void arrangement_apply(struct arrangement arrangement, h5c_request *request, bool has_elements)
{
    int rank = request->result_rank;
    size_t item_size = has_elements ? request->size : 0;
    request->result_rank = 0;
    for (int axis = 0; axis < rank; axis++) {
        uint64_t length = request->result_shape[axis];
        if (!(arrangement.dropped >> axis & 1))
            request->result_shape[request->result_rank++] = length;
        item_size = item_size ? item_size / length : 0;
        if (item_size && arrangement.reversed >> axis & 1)
            reverse_each(request->buffer, request->size, length, item_size);
    }
}
