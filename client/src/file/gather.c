#include "client/src/file/gather.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "proto/util/kernel.h"

#define QUEUE_LENGTH 1024 /* IOV_MAX */
/* The scratch buffer fits in the processor's cache, so the second copy costs little. */
#define SCRATCH_BYTES (256 * KIB)
/* Reading this much in vain costs less than another system call. */
#define BRIDGED_GAP_BYTES (2 * KIB)
/* From this size, a piece that needs no conversion gets a read of its own. */
#define SOLITARY_BYTES (16 * KIB)
#define LEAST_EXTENTS_FOR_VIEW 32
#define BYTES_PER_SAVED_READ (256 * KIB)
#define LEAST_EXTENTS_TO_ANNOUNCE 4

/* A stretch of the file, with the pieces up to `end_piece` that lie in it. */
struct extent {
    uint64_t offset;
    size_t size, end_piece;
    char *target;
};

struct gather_queue {
    size_t n_pieces, n_extents, scratch_used;
    bool has_solitary, last_is_solitary;
    struct piece pieces[QUEUE_LENGTH];
    struct extent extents[QUEUE_LENGTH];
    struct iovec from_view[QUEUE_LENGTH], to_targets[QUEUE_LENGTH];
    char scratch[SCRATCH_BYTES];
};

static bool is_verbatim(const struct piece *piece)
{
    size_t size = piece->converter->from_size;
    return piece->converter->is_copy &&
           (piece->count == 1 || (piece->from_step == size && piece->to_step == size));
}

static uint64_t span_of(const struct piece *piece)
{
    return (piece->count - 1) * piece->from_step + piece->converter->from_size;
}

static size_t first_piece_of(const struct gather_queue *queue, size_t extent)
{
    return extent ? queue->extents[extent - 1].end_piece : 0;
}

/* If the file is not in the page cache, lets the disk work on all the extents at once. */
static void announce(struct gather *gather)
{
    const struct gather_queue *queue = gather->queue;
    const struct extent *last = &queue->extents[queue->n_extents - 1];
    if (source_has_cached(gather->source, last->offset + last->size - 1))
        return;
    for (size_t i = 0; i < queue->n_extents; i++)
        source_readahead(gather->source, queue->extents[i].offset, queue->extents[i].size);
}

static bool fetch_through_view(struct gather *gather)
{
    static atomic_bool forbidden; /* some containers forbid process_vm_writev */
    struct gather_queue *queue = gather->queue;
    const struct file *file = gather->source->file;
    if (forbidden || !file_is_settled(file) || file->traits & FS_REMOTE)
        return false;
    /* A new view costs page faults, so make one only after reads have cost as much. */
    struct descriptor *descriptor = gather->source->descriptor;
    if (!descriptor->view &&
        atomic_fetch_add(&descriptor->n_scattered, queue->n_extents) + queue->n_extents <
            file->stamp.size / BYTES_PER_SAVED_READ)
        return false;
    const char *view = descriptor_view(descriptor, file->stamp.size);
    if (!view)
        return false;
    size_t n_targets = 0, total = 0;
    for (size_t i = 0; i < queue->n_extents; i++) {
        const struct extent *extent = &queue->extents[i];
        if (extent->offset > file->stamp.size || extent->size > file->stamp.size - extent->offset)
            return false;
        queue->from_view[i] = (struct iovec){(char *)view + extent->offset, extent->size};
        struct iovec *last = n_targets ? &queue->to_targets[n_targets - 1] : NULL;
        if (last && (char *)last->iov_base + last->iov_len == extent->target)
            last->iov_len += extent->size;
        else
            queue->to_targets[n_targets++] = (struct iovec){extent->target, extent->size};
        total += extent->size;
    }
    ssize_t copied = process_vm_writev(thread_id(), queue->from_view, queue->n_extents,
                                       queue->to_targets, n_targets, 0);
    if (copied < 0 && (errno == EPERM || errno == ENOSYS))
        forbidden = true;
    return copied == (ssize_t)total;
}

/* Decides where each extent lands: in the result itself where it can, or else in the scratch. */
static void assign_targets(struct gather_queue *queue, bool small_ones_too)
{
    char *room = queue->scratch;
    for (size_t i = 0; i < queue->n_extents; i++) {
        struct extent *extent = &queue->extents[i];
        const struct piece *first = &queue->pieces[first_piece_of(queue, i)];
        bool alone = first == &queue->pieces[extent->end_piece - 1] && is_verbatim(first);
        if (alone && (small_ones_too || extent->size >= SOLITARY_BYTES)) {
            extent->target = first->to;
        } else {
            extent->target = room;
            room += extent->size;
        }
    }
}

static bool lands_in_one_stretch(const struct gather_queue *queue)
{
    const char *next = queue->pieces[0].to;
    for (size_t i = 0; i < queue->n_extents; next += queue->extents[i++].size)
        if (queue->pieces[i].to != next || !is_verbatim(&queue->pieces[i]))
            return false;
    return queue->n_pieces == queue->n_extents;
}

static int fetch(struct gather *gather)
{
    struct gather_queue *queue = gather->queue;
    if (queue->n_extents >= LEAST_EXTENTS_TO_ANNOUNCE)
        announce(gather);
    if (queue->n_extents >= LEAST_EXTENTS_FOR_VIEW && !queue->has_solitary) {
        assign_targets(queue, lands_in_one_stretch(queue)); /* each target costs the kernel */
        if (fetch_through_view(gather))
            return H5C_OK;
    }
    assign_targets(queue, true);
    int rc = H5C_OK;
    for (const struct extent *extent = queue->extents;
         rc == H5C_OK && extent < queue->extents + queue->n_extents; extent++)
        rc = source_read(gather->source, extent->target, extent->size, extent->offset);
    return rc;
}

static int distribute(const struct gather_queue *queue)
{
    int rc = H5C_OK;
    const struct piece *piece = queue->pieces;
    for (size_t i = 0; i < queue->n_extents; i++) {
        const struct extent *extent = &queue->extents[i];
        for (; rc == H5C_OK && piece < queue->pieces + extent->end_piece; piece++)
            if (extent->target != piece->to)
                rc = converter_run(piece->converter, piece->to, piece->to_step,
                                   extent->target + (piece->offset - extent->offset),
                                   piece->from_step, piece->count);
    }
    return rc;
}

static void empty(struct gather_queue *queue)
{
    queue->n_pieces = queue->n_extents = queue->scratch_used = 0;
    queue->has_solitary = queue->last_is_solitary = false;
}

int gather_flush(struct gather *gather)
{
    if (!gather->queue || gather->queue->n_pieces == 0)
        return H5C_OK;
    int rc = check_interruption(gather->source->client);
    if (rc == H5C_OK)
        rc = fetch(gather);
    if (rc == H5C_OK)
        rc = distribute(gather->queue);
    empty(gather->queue);
    return rc;
}

/* Adds a piece to the last extent, if it lies in or near it and there is room. */
static bool join_last_extent(struct gather_queue *queue, const struct piece *piece, size_t span)
{
    if (queue->n_extents == 0 || queue->last_is_solitary)
        return false;
    struct extent *extent = &queue->extents[queue->n_extents - 1];
    uint64_t at = piece->offset - extent->offset;
    if (piece->offset < extent->offset || at > extent->size + BRIDGED_GAP_BYTES)
        return false;
    size_t growth = MAX(at + span, extent->size) - extent->size;
    if (queue->scratch_used + growth > SCRATCH_BYTES)
        return false;

    struct piece *last = &queue->pieces[queue->n_pieces - 1];
    if (last->converter == piece->converter && last->from_step == piece->from_step &&
        last->to_step == piece->to_step && last->to + last->count * last->to_step == piece->to &&
        last->offset + last->count * last->from_step == piece->offset)
        last->count += piece->count;
    else if (queue->n_pieces < QUEUE_LENGTH)
        queue->pieces[queue->n_pieces++] = *piece;
    else
        return false;
    extent->size += growth;
    extent->end_piece = queue->n_pieces;
    queue->scratch_used += growth;
    return true;
}

static int enqueue(struct gather *gather, const struct piece *piece)
{
    struct gather_queue *queue = gather->queue;
    size_t span = span_of(piece);
    bool solitary = span >= SOLITARY_BYTES && is_verbatim(piece);
    if (!solitary && join_last_extent(queue, piece, span))
        return H5C_OK;
    size_t scratch_needed = solitary ? 0 : span;
    if (queue->n_pieces == QUEUE_LENGTH || queue->scratch_used + scratch_needed > SCRATCH_BYTES) {
        int rc = gather_flush(gather);
        if (rc)
            return rc;
    }
    queue->pieces[queue->n_pieces++] = *piece;
    queue->extents[queue->n_extents++] =
        (struct extent){.offset = piece->offset, .size = span, .end_piece = queue->n_pieces};
    queue->scratch_used += scratch_needed;
    queue->last_is_solitary = solitary;
    queue->has_solitary |= solitary;
    return H5C_OK;
}

/* Reads an element that would not fit in the scratch buffer. */
static int read_huge_element(struct gather *gather, const struct piece *piece)
{
    char *element = malloc(piece->converter->from_size);
    if (!element)
        return FAIL_NO_MEMORY();
    int rc = source_read(gather->source, element, piece->converter->from_size, piece->offset);
    if (rc == H5C_OK)
        rc = converter_run(piece->converter, piece->to, piece->to_step, element, 0, 1);
    free(element);
    return rc;
}

static int enqueue_in_parts(struct gather *gather, struct piece piece)
{
    size_t size = piece.converter->from_size, left = piece.count;
    bool sparse = piece.from_step > size + BRIDGED_GAP_BYTES;
    size_t most = sparse ? 1 : MAX(SCRATCH_BYTES / piece.from_step, 1);
    int rc = H5C_OK;
    for (; rc == H5C_OK && left > 0; left -= piece.count) {
        piece.count = MIN(left, most);
        rc = size > SCRATCH_BYTES && !is_verbatim(&piece) ? read_huge_element(gather, &piece)
                                                          : enqueue(gather, &piece);
        piece.offset += piece.count * piece.from_step;
        piece.to += piece.count * piece.to_step;
    }
    return rc;
}

int gather_add(struct gather *gather, struct piece piece)
{
    if (!gather->queue) {
        gather->queue = malloc(sizeof *gather->queue);
        if (!gather->queue)
            return FAIL_NO_MEMORY();
        empty(gather->queue);
    }
    if (piece.count == 1) {
        piece.from_step = piece.converter->from_size;
        piece.to_step = piece.converter->to_size;
    }
    return is_verbatim(&piece) ? enqueue(gather, &piece) : enqueue_in_parts(gather, piece);
}

int gather_finish(struct gather *gather, int status)
{
    if (status == H5C_OK)
        status = gather_flush(gather);
    free(gather->queue);
    gather->queue = NULL;
    return status;
}
