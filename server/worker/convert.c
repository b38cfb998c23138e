/* Converts elements that the reader has fetched by itself. */
#include "server/worker/answers.h"
#include "server/worker/failure.h"
#include "server/worker/memory.h"
#include "server/worker/number.h"
#include "server/worker/values.h"

static int count_brought(const struct question *question, size_t size, size_t *n)
{
    *n = question->elements.size / size;
    if (question->elements.size % size != 0)
        return fail(H5C_ERR_INVALID, "the bytes are not whole elements of %zu bytes", size);
    return H5C_OK;
}

static int convert_numbers(hid_t from, const struct question *question, struct writer *body)
{
    size_t n;
    int rc = count_brought(question, H5Tget_size(from), &n);
    if (rc)
        return rc;
    writer_append(body, question->elements.data, question->elements.size);
    return numbers_convert(from, question->type, n, body);
}

int answer_numbers(const struct question *question, struct writer *body)
{
    return convert_numbers(number_id(question->from), question, body);
}

int answer_stored(const struct dataset *dataset, const struct question *question,
                  struct writer *body)
{
    const struct form *form = dataset->form;
    if (question->type)
        return convert_numbers(form->stored_number, question, body);
    /* libhdf5 follows these into the file only from bytes that it has read by itself. */
    if (form->is_in_heap)
        return fail(H5C_ERR_UNSUPPORTED, "it has variable-length data in external storage; "
                                         "h5repack -l CONTI copies that into the file");
    size_t n;
    int rc = count_brought(question, form->stored_size, &n);
    return rc ? rc
              : values_write(dataset->file, form, question->elements.data, n, memory_allowance(),
                             body);
}
