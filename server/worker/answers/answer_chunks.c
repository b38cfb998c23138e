/*
 * QUESTION_CHUNKS and QUESTION_CHOSEN_CHUNKS. libhdf5's own calls for chunk addresses scan the
 * whole index, and are wrong for some indexes. So libhdf5 is told to read each chunk, while our
 * file driver only records where that read would go.
 */
#include <endian.h>
#include <string.h>

#include "server/worker/answers/answering.h"
#include "server/worker/hdf5/failure.h"

/* A SWMR writer may have added the chunk since the ask began. */
static bool lies_within(const struct disk_file *disk, struct file_span chunk)
{
    uint64_t end;
    struct file_status now;
    return !__builtin_add_overflow(chunk.offset, chunk.size, &end) &&
           (end <= disk->size ||
            (disk->swmr && stat_fd(disk->fd, STAT_FRESH, &now) == 0 && end <= now.stamp.size));
}

/* Leaves `address` alone if the chunk was never written, and sets `is_empty` if no chunk was. */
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
        /* Only the error's text tells a chunk that was never written from an unreadable index. */
        const char *error = hdf5_error();
        *is_empty = strcmp(error, "storage is not initialized") == 0;
        if (*is_empty || strcmp(error, "chunk address isn't defined") == 0)
            return H5C_OK;
        /* Damage fails only the reads that touch this chunk. Other failures may be temporary. */
        address->offset = CHUNK_UNKNOWN;
        return failure_unless_corrupt();
    }
    struct file_span chunk = recording.last;
    if (recording.n_reads != 1 || chunk.offset == 0 || chunk.size == 0 || chunk.size > UINT32_MAX ||
        !lies_within(&dataset->file->disk, chunk))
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

/* Returns how many chunks the question is about, or 0 if one of them is not in the grid. */
static size_t list_numbers(const struct question *question, uint64_t n_chunks, uint64_t *numbers)
{
    uint64_t first = question->page * CHUNKS_PER_PAGE;
    size_t n = 0;
    if (question->kind == QUESTION_CHUNKS) {
        for (; n < CHUNKS_PER_PAGE && first + n < n_chunks; n++)
            numbers[n] = first + n;
        return n;
    }
    memcpy(numbers, question->chosen.data, question->chosen.size);
    for (; n < question->chosen.size / sizeof *numbers; n++)
        if ((numbers[n] = le64toh(numbers[n])) >= n_chunks)
            return 0;
    return n;
}

static int look_up_all(const struct dataset *dataset, const uint64_t *grid, const uint64_t *numbers,
                       size_t n, struct chunk_address *addresses)
{
    int rc = H5C_OK;
    bool is_empty = false;
    for (size_t i = 0; !rc && !is_empty && i < n; i++) {
        hsize_t corner[H5S_MAX_RANK];
        corner_of(dataset, grid, numbers[i], corner);
        rc = look_up(dataset, corner, &addresses[i], &is_empty);
    }
    return rc;
}

int answer_chunks(const struct dataset *dataset, const struct question *question,
                  struct buffer *body)
{
    if (dataset->storage != H5C_CHUNKED)
        return failure(H5C_ERR_INVALID, "it is not chunked");
    if (dataset->file->multi_file != SINGLE_FILE)
        return failure(H5C_ERR_INVALID, "its chunks are spread over several files");
    const uint64_t *shape = question->shape ? question->shape : dataset->shape;
    for (int axis = 0; axis < dataset->rank; axis++)
        if ((question->shape && question->rank != dataset->rank) ||
            shape[axis] > dataset->shape[axis])
            return failure(H5C_ERR_CHANGED, "it no longer has the shape that numbers its chunks");
    uint64_t grid[H5C_MAX_RANK], numbers[CHUNKS_PER_PAGE];
    uint64_t n_chunks = chunk_grid(dataset->rank, shape, dataset->chunk_shape, grid);
    if (n_chunks == 0)
        return failure(H5C_ERR_RANGE, "it has no chunks");
    if (n_chunks == TOO_MANY_CHUNKS)
        return failure(H5C_ERR_LIMIT, "it has too many chunks to number");
    size_t n = list_numbers(question, n_chunks, numbers);
    if (n == 0)
        return failure(H5C_ERR_RANGE, "it has only %ju chunks", (uintmax_t)n_chunks);

    struct chunk_address addresses[CHUNKS_PER_PAGE] = {0};
    int rc = look_up_all(dataset, grid, numbers, n, addresses);
    buffer_append(body, addresses, n * sizeof *addresses);
    return rc;
}
