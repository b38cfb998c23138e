/*
 * libhdf5's own calls for chunk addresses scan the whole index, and are wrong for some indexes. So
 * we have it read each chunk, while the driver only notes where that read would have gone.
 */
#include <endian.h>
#include <string.h>

#include "server/worker/answers.h"
#include "server/worker/failure.h"

enum lookup {
    LOOKUP_FOUND,
    LOOKUP_UNWRITTEN,
    LOOKUP_ALL_UNWRITTEN,
    LOOKUP_DOUBTFUL,
    LOOKUP_FAILED,
};

/* Only the wording tells a chunk that was never written from an index that cannot be read. */
static enum lookup classify_error(void)
{
    const char *text = library_error();
    if (strcmp(text, "chunk address isn't defined") == 0)
        return LOOKUP_UNWRITTEN;
    if (strcmp(text, "storage is not initialized") == 0)
        return LOOKUP_ALL_UNWRITTEN;
    return LOOKUP_FAILED;
}

static enum lookup look_up(const struct dataset *dataset, const hsize_t *corner,
                           struct chunk_address *address)
{
    struct recording recording = {0};
    uint32_t skipped_filters = 0;
    char untouched;
    driver_record(&recording);
    herr_t rc = read_chunk_unbounded(dataset->id, corner, &skipped_filters, &untouched);
    driver_record(NULL);
    if (rc < 0)
        return classify_error();

    struct extent chunk = recording.last;
    uint64_t end = dataset->file->source.size;
    if (recording.n_reads != 1 || chunk.offset == 0 || chunk.size == 0 ||
        chunk.size > MIN(end, UINT32_MAX) || chunk.offset > end - chunk.size)
        return LOOKUP_DOUBTFUL;
    *address = (struct chunk_address){htole64(chunk.offset), htole32((uint32_t)chunk.size),
                                      htole32(skipped_filters)};
    return LOOKUP_FOUND;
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
    for (size_t i = 0; i < n; i++) {
        hsize_t corner[H5S_MAX_RANK];
        corner_of(dataset, grid, first + i, corner);
        enum lookup outcome = look_up(dataset, corner, &addresses[i]);
        if (outcome == LOOKUP_ALL_UNWRITTEN)
            break;
        if (outcome == LOOKUP_FAILED) {
            /* Damage concerns only the reads that touch this chunk. Other failures may pass. */
            int rc = fail_unless_refused();
            if (rc)
                return rc;
        }
        if (outcome == LOOKUP_FAILED || outcome == LOOKUP_DOUBTFUL)
            addresses[i].offset = CHUNK_UNKNOWN;
    }
    return H5C_OK;
}

int answer_chunks(const struct dataset *dataset, const struct question *question,
                  struct buffer *body)
{
    if (dataset->storage != H5C_CHUNKED)
        return fail(H5C_ERR_INVALID, "it is not chunked");
    if (dataset->file->spread != SPREAD_SINGLE)
        return fail(H5C_ERR_INVALID, "its chunks are spread over several files");
    const uint64_t *shape = question->shape ? question->shape : dataset->shape;
    uint64_t grid[H5C_MAX_RANK], n_chunks = 1, first = question->page * CHUNKS_PER_PAGE;
    for (int axis = 0; axis < dataset->rank; axis++) {
        if ((question->shape && question->rank != dataset->rank) ||
            shape[axis] > dataset->shape[axis])
            return fail(H5C_ERR_CHANGED, "it no longer has the shape that numbers its chunks");
        grid[axis] = divide_up(shape[axis], dataset->chunk_shape[axis]);
    }
    if (!multiply_all(&n_chunks, grid, dataset->rank))
        return fail(H5C_ERR_LIMIT, "it has too many chunks to number");
    if (first >= n_chunks)
        return fail(H5C_ERR_RANGE, "it has only %ju chunks", (uintmax_t)n_chunks);

    struct chunk_address addresses[CHUNKS_PER_PAGE] = {0};
    size_t n = MIN(n_chunks - first, CHUNKS_PER_PAGE);
    int rc = look_up_run(dataset, grid, first, n, addresses);
    buffer_append(body, addresses, n * sizeof *addresses);
    return rc;
}
