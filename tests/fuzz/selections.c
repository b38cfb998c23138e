/*
 * The selection syntax. The parts of the input are a shape, a byte for each axis, and the text.
 * What the library makes of them is compared with a model that walks as Python's range does.
 */
#include <stdlib.h>
#include <string.h>

#include "client/ctl/base/slicing.h"
#include "client/src/api/request.h"
#include "tests/fuzz/fuzz.h"

#define LONGEST_AXIS 12
#define MOST_ELEMENTS 2048

struct model_axis {
    int64_t length, count, indices[LONGEST_AXIS];
    bool dropped;
};

static int64_t model_bound(int64_t given, int64_t length, bool backward, int64_t if_omitted)
{
    if (given == H5C_OMITTED)
        return if_omitted;
    given += given < 0 ? length : 0;
    return backward ? MAX(-1, MIN(given, length - 1)) : MAX(0, MIN(given, length));
}

static bool model_subscript(struct model_axis *axis, const h5c_subscript *subscript)
{
    int64_t n = axis->length;
    axis->dropped = subscript->kind == H5C_INDEX;
    if (axis->dropped) {
        axis->indices[axis->count++] = subscript->start + (subscript->start < 0 ? n : 0);
        return axis->indices[0] >= 0 && axis->indices[0] < n;
    }
    int64_t step = subscript->step == H5C_OMITTED ? 1 : subscript->step;
    bool backward = step < 0;
    int64_t stop = model_bound(subscript->stop, n, backward, backward ? -1 : n);
    for (__int128 i = model_bound(subscript->start, n, backward, backward ? n - 1 : 0);
         backward ? i > stop : i < stop; i += step)
        axis->indices[axis->count++] = (int64_t)i;
    return true;
}

/* False where NumPy raises IndexError. */
static bool model_slicing(struct model_axis *axes, int rank, const struct slicing *slicing)
{
    static const h5c_subscript all = {H5C_SLICE, H5C_OMITTED, H5C_OMITTED, H5C_OMITTED, NULL, 0};
    int n = (int)slicing->n_subscripts, n_before = 0;
    while (n_before < n && slicing->subscripts[n_before].kind != H5C_ELLIPSIS)
        n_before++;
    int n_after = MAX(n - n_before - 1, 0);
    bool fits = n_before + n_after <= rank;
    for (int i = 0; fits && i < rank; i++)
        fits =
            model_subscript(&axes[i], i < n_before          ? &slicing->subscripts[i]
                                      : rank - i <= n_after ? &slicing->subscripts[n - (rank - i)]
                                                            : &all);
    return fits;
}

static void compare(const struct model_axis *axes, int rank, const h5c_request *request)
{
    int result_rank = 0;
    size_t n_elements = 1;
    for (int i = 0; i < rank; i++) {
        n_elements *= axes[i].count;
        if (!axes[i].dropped)
            CHECK(request->result_shape[result_rank++] == (uint64_t)axes[i].count);
    }
    CHECK(request->result_rank == result_rank && request->size == n_elements * sizeof(uint64_t));
    for (size_t element = 0; element < n_elements; element++) {
        uint64_t source = 0, stride = 1, rest = element;
        for (int i = rank - 1; i >= 0; i--) {
            source += stride * axes[i].indices[rest % axes[i].count];
            stride *= axes[i].length;
            rest /= axes[i].count;
        }
        CHECK(((const uint64_t *)request->buffer)[element] == source);
    }
}

/* Reads a dataset in which each element is its own position. */
static int deliver_positions(const struct row *row, void *buffer)
{
    for (uint64_t i = 0; i < row->count; i++)
        ((uint64_t *)buffer)[row->to + i * row->to_step] = row->from + i * row->from_step;
    return H5C_OK;
}

static void resolve(const struct slicing *slicing, struct bytes lengths)
{
    struct model_axis axes[H5C_MAX_RANK] = {0};
    uint64_t shape[H5C_MAX_RANK], room = MOST_ELEMENTS;
    struct layout layout = {.rank = (int)MIN(lengths.size, H5C_MAX_RANK), .shape = shape};
    for (int i = 0; i < layout.rank; i++) {
        shape[i] = take_byte(&lengths) % (MIN(room, LONGEST_AXIS) + 1);
        axes[i].length = (int64_t)shape[i];
        room /= MAX(shape[i], 1);
    }
    h5c_request request = {.subscripts = slicing->subscripts,
                           .n_subscripts = slicing->n_subscripts,
                           .datatype = datatype_number(H5C_UINT64, HOST_BIG_ENDIAN)};
    struct plan plan = {.request = &request};
    int rc = plan_fit_selection(&plan, &layout);
    CHECK(rc == (model_slicing(axes, layout.rank, slicing) ? H5C_OK : H5C_ERR_RANGE));
    if (rc) {
        plan_abandon(&plan);
        return;
    }
    request.buffer = malloc(MAX(request.size, 1));
    CHECK(request.buffer);
    memset(request.buffer, 0xff, request.size);
    if (plan.selection.n_elements > 0)
        CHECK(selection_visit_all(&plan.selection, shape, deliver_positions, request.buffer) ==
              H5C_OK);
    arrangement_apply(plan.arrangement, &request, true);
    compare(axes, layout.rank, &request);
    free(request.buffer);
    plan_abandon(&plan);
}

/* Takes the next number that the text spells, as strtoll reads it. */
static void check_number(const char **text, int64_t parsed)
{
    if (parsed == H5C_OMITTED)
        return;
    bool minus = false;
    for (; **text && (**text < '0' || **text > '9'); ++*text)
        minus |= **text == '-';
    char *end;
    int64_t magnitude = strtoll(*text, &end, 10);
    CHECK(end > *text && parsed == (minus ? -magnitude : magnitude));
    *text = end;
}

static void check_numbers(struct bytes text, const struct slicing *slicing)
{
    char *copy = strndup(text.data, text.size);
    const char *next = copy;
    CHECK(copy && strlen(copy) == text.size);
    for (size_t i = 0; i < slicing->n_subscripts; i++) {
        const h5c_subscript *subscript = &slicing->subscripts[i];
        if (subscript->kind != H5C_ELLIPSIS)
            check_number(&next, subscript->start);
        if (subscript->kind == H5C_SLICE) {
            check_number(&next, subscript->stop);
            check_number(&next, subscript->step);
        }
    }
    CHECK(!strpbrk(next, "0123456789+-"));
    free(copy);
}

void fuzz_one(struct bytes input)
{
    struct bytes lengths = take_part(&input);
    struct slicing slicing;
    struct slicing_error error = {""};
    if (slicing_parse(input, &slicing, &error)) {
        check_numbers(input, &slicing);
        resolve(&slicing, lengths);
    } else {
        CHECK(error.text[0]);
    }
}
