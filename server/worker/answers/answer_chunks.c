/*
 * QUESTION_CHUNKS. libhdf5's own calls for chunk addresses scan the whole index, and are wrong for
 * some indexes. So it reads each chunk, while the driver only notes where that read would go.
 */
#include <endian.h>
#include <string.h>

#include "server/worker/answers/answering.h"
#include "server/worker/hdf5/failure.h"

/* Leaves `address` alone if the chunk was never written, and sets `is_empty` if none was. */
static int look_up(const struct dataset *dataset, const hsize_t *corner,
                   struct chunk_address *address, bool *is_empty)
{
    struct recording recording = {0};
    uint32_t skipped_filters = 0;
    char untouched;
    driver_record(&recording);
    herr_t rc = read_chunk_unbounded(dataset->id, corner, &skipped_filters, &untouched);
    driver_record(NULL);
    if (rc < 0) {
        /* Only the wording tells a chunk that was never written from an unreadable index. */
        const char *error = hdf5_error();
        *is_empty = strcmp(error, "storage is not initialized") == 0;
        if (*is_empty || strcmp(error, "chunk address isn't defined") == 0)
            return H5C_OK;
        /* Damage concerns only the reads that touch this chunk. Other failures may pass. */
        address->offset = CHUNK_UNKNOWN;
        return failure_unless_corrupt();
    }
    struct file_span chunk = recording.last;
    uint64_t end = dataset->file->disk.size;
    if (recording.n_reads != 1 || chunk.offset == 0 || chunk.size == 0 ||
        chunk.size > MIN(end, UINT32_MAX) || chunk.offset > end - chunk.size)
        address->offset = CHUNK_UNKNOWN;
    else
        *address = (struct chunk_address){htole64(chunk.offset), htole32((uint32_t)chunk.size),
                                          htole32(skipped_filters)};
    return H5C_OK;
}

static void corner_of(const struct dataset *dataset, const uint64_t *grid, uint64_t number,
                      hsize_t *corner)
{
    for (int axis = dataset->rank; axis-- > 0;) {
        corner[axis] = number % grid[axis] * dataset->chunk_shape[axis];
        number /= grid[axis];
    }
}

static int look_up_run(const struct dataset *dataset, const uint64_t *grid, uint64_t first,
                       size_t n, struct chunk_address *addresses)
{
    int rc = H5C_OK;
    bool is_empty = false;
    for (size_t i = 0; !rc && !is_empty && i < n; i++) {
        hsize_t corner[H5S_MAX_RANK];
        corner_of(dataset, grid, first + i, corner);
        rc = look_up(dataset, corner, &addresses[i], &is_empty);
    }
    return rc;
}

int answer_chunks(const struct dataset *dataset, const struct question *question,
                  struct buffer *body)
{
    if (dataset->storage != H5C_CHUNKED)
        return failure(H5C_ERR_INVALID, "it is not chunked");
    if (dataset->file->spread != SPREAD_SINGLE)
        return failure(H5C_ERR_INVALID, "its chunks are spread over several files");
    const uint64_t *shape = question->shape ? question->shape : dataset->shape;
    uint64_t grid[H5C_MAX_RANK], n_chunks = 1, first = question->page * CHUNKS_PER_PAGE;
    for (int axis = 0; axis < dataset->rank; axis++) {
        if ((question->shape && question->rank != dataset->rank) ||
            shape[axis] > dataset->shape[axis])
            return failure(H5C_ERR_CHANGED, "it no longer has the shape that numbers its chunks");
        grid[axis] = divide_up(shape[axis], dataset->chunk_shape[axis]);
    }
    if (!multiply_all(&n_chunks, grid, dataset->rank))
        return failure(H5C_ERR_LIMIT, "it has too many chunks to number");
    if (first >= n_chunks)
        return failure(H5C_ERR_RANGE, "it has only %ju chunks", (uintmax_t)n_chunks);

    struct chunk_address addresses[CHUNKS_PER_PAGE] = {0};
    size_t n = MIN(n_chunks - first, CHUNKS_PER_PAGE);
    int rc = look_up_run(dataset, grid, first, n, addresses);
    buffer_append(body, addresses, n * sizeof *addresses);
    return rc;
}
