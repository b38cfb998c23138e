#include "client/ctl/array.h"

static void swap_bytes(char *restrict a, char *restrict b, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        char kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* Reverses each run of `length` items in the `size` bytes at `data`. */
static void reverse_runs(char *data, size_t size, size_t length, size_t item_size)
{
    for (char *run = data; run < data + size; run += length * item_size)
        for (size_t i = 0; i < length / 2; i++)
            swap_bytes(run + i * item_size, run + (length - 1 - i) * item_size, item_size);
}

struct array array_from_result(h5c_request *result, const struct slab *slab)
{
    struct array array = {
        .type = result->datatype,
        .is_null = result->is_null,
        .elements = {result->buffer, result->size},
    };
    size_t item_size = result->size;
    for (int axis = 0; axis < result->result_rank; axis++) {
        uint64_t length = result->result_shape[axis];
        if (!slab->dropped[axis])
            array.shape[array.rank++] = length;
        if (result->size == 0)
            continue;
        item_size /= length;
        if (slab->reversed[axis])
            reverse_runs(result->buffer, result->size, length, item_size);
    }
    return array;
}
