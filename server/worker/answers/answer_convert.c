/* QUESTION_CONVERT: converts elements that the reader has fetched by itself. */
#include "server/worker/answers/answering.h"
#include "server/worker/answers/packing.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/hdf5/redirect.h"
#include "server/worker/runtime/zone.h"
#include "server/worker/types/number_type.h"

static int count_sent(const struct question *question, size_t size, size_t *n)
{
    *n = question->elements.size / size;
    if (question->elements.size % size != 0)
        return failure(H5C_ERR_INVALID, "the bytes are not whole elements of %zu bytes", size);
    return H5C_OK;
}

static int convert_numbers(hid_t from, const struct question *question, struct buffer *body)
{
    size_t n;
    int rc = count_sent(question, H5Tget_size(from), &n);
    if (rc)
        return rc;
    buffer_append(body, question->elements.data, question->elements.size);
    return number_type_convert(from, question->type, n, body);
}

/* libhdf5 follows heap pointers only in bytes that it has read itself. So make it read the first
 * element n times, and redirect each of those reads to the next element that the reader sent. */
static int convert_pointers(const struct dataset *dataset, const struct question *question,
                            msgpack_zone *zone, struct buffer *body)
{
    if (dataset->storage != H5C_EXTERNAL)
        return failure(H5C_ERR_INVALID, "it has no external storage");
    struct layout layout = {0};
    size_t n = 0, point_size = (size_t)dataset->rank * sizeof(uint64_t);
    int rc = describe_external(dataset, zone, &layout);
    if (!rc)
        rc = count_sent(question, layout.stored_size, &n);
    if (rc || n == 0)
        return rc;
    struct question origins = {
        .points = true,
        .n_selections = n,
        .selections = {zone_allocate(zone, n * point_size, 1), n * point_size}};
    struct dataset at_hand = *dataset;
    at_hand.storage = H5C_CONTIGUOUS;
    rc = redirect_begin(&layout, question->elements);
    return rc ? rc : redirect_end(answer_read(&at_hand, &origins, body));
}

int answer_convert(const struct dataset *dataset, const struct question *question,
                   msgpack_zone *zone, struct buffer *body)
{
    if (!dataset)
        return convert_numbers(number_type_id(question->from), question, body);
    const struct element_type *element = dataset->element;
    if (question->type)
        return convert_numbers(element->stored_number, question, body);
    if (element->is_in_heap)
        return convert_pointers(dataset, question, zone, body);
    size_t n;
    int rc = count_sent(question, element->stored_size, &n);
    return rc ? rc
              : pack_values(dataset->file, element, question->elements.data, n, memory_allowance(),
                            NAME_BY_PATH, body);
}
