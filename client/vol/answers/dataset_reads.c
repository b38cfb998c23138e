#include "client/vol/answers/dataset_reads.h"

#include "client/vol/answers/conversions.h"

#define MOST_BUFFERED_READS 8
#define SIEVE_MISS_WORTH 2 /* how many buffered reads one miss of the buffer cancels */
#define MOST_STAGED_BYTES (256 * MIB)

/* False if, for unwritten data, libhdf5 may leave the buffer alone or clear more than members. */
static bool gives_fill_values(const struct header_facts *facts,
                              const struct type_conversion *conversion, const struct layout *layout)
{
    return layout->storage != H5C_VIRTUAL && facts->dataset.fill_time != H5D_FILL_TIME_NEVER &&
           facts->dataset.fill_state != H5D_FILL_VALUE_UNDEFINED &&
           (conversion->is_copy || layout->type->type_class != H5C_CLASS_COMPOUND) &&
           (conversion->is_copy || layout->type->number || layout->type->has_pointers);
}

static fallback fetch_into(const struct pinned_dataset *dataset, h5c_request *request, void *buffer,
                           size_t size)
{
    request->buffer = buffer;
    request->buffer_size = size;
    fallback why = service_fallback(h5c_read(dataset->client, request), NATIVE_FOR_READ);
    return !why && request->size != size ? NATIVE_FOR_READ : why;
}

static fallback deliver(const struct pinned_dataset *dataset, h5c_request *request, uint64_t n,
                        const struct type_conversion *conversion,
                        const struct memory_selection *memory)
{
    bool is_in_place =
        memory->packed && conversion->room == conversion->to_size && !conversion->needs_background;
    if (n > (is_in_place ? PTRDIFF_MAX : MOST_STAGED_BYTES) / conversion->room)
        return NATIVE_FOR_READ;
    size_t room = n * conversion->room;
    char *staged = is_in_place ? NULL : calloc(conversion->needs_background ? 2 : 1, room);
    char *elements = is_in_place ? memory->packed : staged;
    if (!elements)
        return NATIVE_FOR_READ;
    char *background = conversion->needs_background ? staged + room : NULL;
    fallback why = fetch_into(dataset, request, elements, n * conversion->from_size);
    if (!why && background)
        why = memory_copy(memory, background, n, true);
    if (!why && !conversion->is_copy)
        why = conversion_run(conversion, n, elements, background);
    if (!why && staged)
        why = memory_copy(memory, staged, n, false);
    free(staged);
    return why;
}

fallback read_pinned(const struct pinned_dataset *dataset, const struct dataset_read *read,
                     struct file_selection *selection)
{
    const struct layout *layout = dataset->layout;
    struct type_conversion conversion;
    fallback why = conversion_plan(dataset->header->type, layout->type, read->type, read->transfer,
                                   &conversion);
    if (why || !read->buffer || layout->is_null)
        return NATIVE_FOR_READ;
    struct memory_selection memory = {.buffer = read->buffer, .element_size = conversion.to_size};
    uint64_t n = selection->n_elements;
    why = memory_select(read->memory_space == H5S_ALL ? read->file_space : read->memory_space, n,
                        &memory);
    /* Even an empty read falls back if it converts: only libhdf5 knows whether the types fit. */
    if (why || n == 0)
        return why || !conversion.is_copy ? NATIVE_FOR_READ : ANSWERED;
    h5c_request request = {.file = h5c_file_name(dataset->pin),
                           .dataset = dataset->path,
                           .flags = H5C_STORED_ORDER | TOOLS_AS_IN_LIBHDF5 |
                                    (read->follows_native_open ? TOOLS_AFTER_NATIVE_OPEN : 0)};
    if (!gives_fill_values(&dataset->header->header, &conversion, layout))
        request.flags |= TOOLS_ONLY_WRITTEN;
    why = selection_to_request(read->file_space, layout, selection, &request);
    if (!why)
        why = deliver(dataset, &request, n, &conversion, &memory);
    h5c_release(&request);
    free(selection->list);
    return why;
}

/* Identifies the chunk, or the sieve-sized block, in which the selection starts. */
static uint64_t place_of(const struct layout *layout, const struct file_selection *selection)
{
    bool is_chunked = layout->storage == H5C_CHUNKED;
    uint64_t place = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        place = place * layout->shape[axis] +
                selection->first[axis] / (is_chunked ? layout->chunk_shape[axis] : 1);
    return is_chunked ? place : place * layout->type->size / SIEVE_BYTES;
}

/* A read from libhdf5's sieve or chunk cache takes no system call, while a direct one takes two. */
static bool is_better_buffered(struct cached_object *dataset,
                               const struct file_selection *selection)
{
    const struct layout *layout = dataset->layout;
    bool is_chunked = layout->storage == H5C_CHUNKED;
    uint64_t place = place_of(layout, selection), size = layout->type->size;
    if (!dataset->buffer_bytes)
        dataset->buffer_bytes =
            is_chunked
                ? chunk_cache_of(dataset_access_of(dataset), dataset->file->settings.access).bytes
                : SIEVE_BYTES;
    uint64_t whole = size, piece = size, room = dataset->buffer_bytes;
    bool fits_whole = multiply_all(&whole, layout->shape, layout->rank) && whole <= room;
    bool fits_piece = (!is_chunked || multiply_all(&piece, layout->chunk_shape, layout->rank)) &&
                      piece <= room &&
                      selection_span(selection, layout->rank, layout->shape) <= room / size;
    /* libhdf5 costs more for each chunk than h5cached, so it wins only up to two chunks. */
    bool is_quick = !is_chunked || selection->n_elements <= 2 * piece / size;
    unsigned *n = &dataset->n_buffered_reads;
    if (is_quick && (fits_whole || (fits_piece && place == dataset->last_place)))
        ++*n;
    else
        *n -= layout->n_filters > 0 ? *n : MIN(*n, SIEVE_MISS_WORTH);
    dataset->last_place = place;
    return *n > MOST_BUFFERED_READS;
}

fallback read_cached(struct cached_object *dataset, const struct dataset_read *read)
{
    const struct layout *layout = dataset->layout;
    const struct cached_file *file = dataset->file;
    struct file_selection selection;
    fallback why = selection_measure(read->file_space, layout->rank, layout->shape, &selection);
    if (why || !service_client())
        return why ? why : NATIVE_FOR_UNKNOWN;
    if (is_better_buffered(dataset, &selection))
        return NATIVE_FOR_SMALL_READS;
    return read_pinned(
        &(struct pinned_dataset){file->client, file->pin, dataset->path, dataset->header, layout},
        read, &selection);
}
