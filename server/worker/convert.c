/* Converts elements that the reader has fetched by itself. */
#include <stdlib.h>

#include "server/worker/answers.h"
#include "server/worker/elsewhere.h"
#include "server/worker/failure.h"
#include "server/worker/loan.h"
#include "server/worker/memory.h"
#include "server/worker/number.h"
#include "server/worker/values.h"
#include "server/worker/zone.h"

static int count_brought(const struct question *question, size_t size, size_t *n)
{
    *n = question->elements.size / size;
    if (question->elements.size % size != 0)
        return fail(H5C_ERR_INVALID, "the bytes are not whole elements of %zu bytes", size);
    return H5C_OK;
}

static int convert_numbers(hid_t from, const struct question *question, struct buffer *body)
{
    size_t n;
    int rc = count_brought(question, H5Tget_size(from), &n);
    if (rc)
        return rc;
    buffer_append(body, question->elements.data, question->elements.size);
    return numbers_convert(from, question->type, n, body);
}

int answer_numbers(const struct question *question, struct buffer *body)
{
    return convert_numbers(number_id(question->from), question, body);
}

/* Reads the first element `n` times, and each time libhdf5 finds the next brought one there. */
static int read_on_loan(const struct dataset *dataset, const struct layout *layout,
                        struct bytes elements, size_t n, struct buffer *body)
{
    size_t point_size = (size_t)dataset->rank * sizeof(uint64_t);
    char *origins = calloc(n, MAX(point_size, 1));
    if (!origins)
        return fail_for_memory();
    struct question question = {
        .points = true, .n_selections = n, .selections = {origins, n * point_size}};
    struct dataset at_hand = *dataset;
    at_hand.storage = H5C_CONTIGUOUS;
    int rc = loan_begin(layout, elements);
    if (!rc)
        rc = loan_end(answer_elements(&at_hand, &question, body));
    free(origins);
    return rc;
}

/* libhdf5 follows pointers into the file only from bytes that it has read by itself. */
static int convert_pointers(const struct dataset *dataset, const struct question *question,
                            struct buffer *body)
{
    if (dataset->storage != H5C_EXTERNAL)
        return fail(H5C_ERR_INVALID, "it has no external storage");
    msgpack_zone *zone = msgpack_zone_new(ZONE_BYTES);
    struct layout layout = {0};
    size_t n = 0;
    int rc = zone ? describe_external(dataset, zone, &layout) : fail_for_memory();
    if (!rc)
        rc = count_brought(question, layout.stored_size, &n);
    if (!rc && n > 0)
        rc = read_on_loan(dataset, &layout, question->elements, n, body);
    msgpack_zone_free(zone);
    return rc;
}

int answer_stored(const struct dataset *dataset, const struct question *question,
                  struct buffer *body)
{
    const struct form *form = dataset->form;
    if (question->type)
        return convert_numbers(form->stored_number, question, body);
    if (form->is_in_heap)
        return convert_pointers(dataset, question, body);
    size_t n;
    int rc = count_brought(question, form->stored_size, &n);
    return rc ? rc
              : values_write(dataset->file, form, question->elements.data, n, memory_allowance(),
                             body);
}
