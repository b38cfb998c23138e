#include "client/ctl/slicing.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define QUOTED_BYTES 40

struct scanner {
    const char *next, *end;
    struct slicing_error *error;
};

static bool refuse(struct slicing_error *error, const char *format, ...) PRINTF_LIKE(2);
static bool refuse(struct slicing_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

static bool at_end(struct scanner *scanner)
{
    while (scanner->next < scanner->end && isspace((unsigned char)*scanner->next))
        scanner->next++;
    return scanner->next == scanner->end;
}

static bool expected(struct scanner *scanner, const char *what)
{
    if (at_end(scanner))
        return refuse(scanner->error, "expected %s at the end", what);
    return refuse(scanner->error, "expected %s at '%.*s'", what,
                  (int)MIN(scanner->end - scanner->next, QUOTED_BYTES), scanner->next);
}

static bool accept_token(struct scanner *scanner, const char *token)
{
    size_t length = strlen(token);
    if (at_end(scanner) || (size_t)(scanner->end - scanner->next) < length ||
        memcmp(scanner->next, token, length) != 0)
        return false;
    scanner->next += length;
    return true;
}

/* Leaves the index out, and succeeds, if no number starts here. */
static bool parse_index(struct scanner *scanner, struct index *index)
{
    bool minus = accept_token(scanner, "-"), has_sign = minus || accept_token(scanner, "+");
    if (at_end(scanner) || !isdigit((unsigned char)*scanner->next))
        return !has_sign || expected(scanner, "a digit");
    uint64_t value = 0;
    for (; scanner->next < scanner->end && isdigit((unsigned char)*scanner->next); scanner->next++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *scanner->next - '0', &value))
            value = UINT64_MAX;
    *index = (struct index){.given = true, .negative = minus && value > 0, .magnitude = value};
    return true;
}

static bool parse_subscript(struct scanner *scanner, struct subscript *subscript)
{
    const char *first = scanner->next;
    if (!parse_index(scanner, &subscript->start))
        return false;
    subscript->text = (struct bytes){first, (size_t)(scanner->next - first)};
    subscript->is_slice = accept_token(scanner, ":");
    if (!subscript->is_slice)
        return subscript->start.given || expected(scanner, "an integer, a slice or '...'");
    if (!parse_index(scanner, &subscript->stop) ||
        (accept_token(scanner, ":") && !parse_index(scanner, &subscript->step)))
        return false;
    if (subscript->step.given && subscript->step.magnitude == 0)
        return refuse(scanner->error, "a step cannot be zero");
    return true;
}

static void strip_brackets(struct scanner *scanner, char opening, char closing)
{
    if (at_end(scanner))
        return;
    while (isspace((unsigned char)scanner->end[-1]))
        scanner->end--;
    if (*scanner->next == opening && scanner->end[-1] == closing) {
        scanner->next++;
        scanner->end--;
    }
}

bool slicing_parse(struct bytes text, struct slicing *slicing, struct slicing_error *error)
{
    *slicing = (struct slicing){0};
    struct scanner scanner = {text.data, text.data + text.size, error};
    strip_brackets(&scanner, '[', ']');
    strip_brackets(&scanner, '(', ')');

    bool after_ellipsis = false;
    while (!at_end(&scanner)) {
        if (accept_token(&scanner, "...")) {
            if (after_ellipsis)
                return refuse(error, "there can be only one '...'");
            after_ellipsis = true;
        } else {
            if (slicing->n_subscripts == H5C_MAX_RANK)
                return refuse(error, "no dataset has more than %d axes", H5C_MAX_RANK);
            if (!parse_subscript(&scanner, &slicing->subscripts[slicing->n_subscripts++]))
                return false;
            slicing->n_trailing += after_ellipsis;
        }
        if (!accept_token(&scanner, ",") && !at_end(&scanner))
            return expected(&scanner, "a comma");
    }
    return true;
}

/* How many elements a walk along the axis, in the given direction, passes before `index`. */
static uint64_t distance_to(struct index index, uint64_t length, bool backward)
{
    if (!backward)
        return index.negative ? length - MIN(index.magnitude, length)
                              : MIN(index.magnitude, length);
    if (index.negative)
        return MIN(index.magnitude - 1, length);
    return index.magnitude < length ? length - 1 - index.magnitude : 0;
}

static void resolve_slice(const struct subscript *slice, uint64_t length, struct slab *slab,
                          int axis)
{
    bool backward = slice->step.negative;
    uint64_t step = slice->step.given ? slice->step.magnitude : 1;
    uint64_t from = slice->start.given ? distance_to(slice->start, length, backward) : 0;
    uint64_t to = slice->stop.given ? distance_to(slice->stop, length, backward) : length;
    if (from >= to)
        return;
    uint64_t count = divide_up(to - from, step);
    slab->start[axis] = backward ? length - 1 - from - (count - 1) * step : from;
    slab->count[axis] = count;
    slab->stride[axis] = count > 1 ? step : 1;
    slab->reversed[axis] = backward;
}

static bool resolve_integer(const struct subscript *integer, uint64_t length, struct slab *slab,
                            int axis, struct slicing_error *error)
{
    struct index index = integer->start;
    if (index.negative ? index.magnitude > length : index.magnitude >= length)
        return refuse(error, "index %.*s is out of range for axis %d, of length %" PRIu64,
                      (int)MIN(integer->text.size, QUOTED_BYTES), integer->text.data, axis, length);
    slab->start[axis] = distance_to(index, length, false);
    slab->count[axis] = 1;
    slab->dropped[axis] = true;
    return true;
}

static const struct subscript *subscript_for(const struct slicing *slicing, int rank, int axis)
{
    static const struct subscript everything = {.is_slice = true};
    if (axis < slicing->n_subscripts - slicing->n_trailing)
        return &slicing->subscripts[axis];
    if (rank - axis <= slicing->n_trailing)
        return &slicing->subscripts[slicing->n_subscripts - (rank - axis)];
    return &everything;
}

bool slicing_resolve(const struct slicing *slicing, int rank, const uint64_t *shape,
                     struct slab *slab, struct slicing_error *error)
{
    if (slicing->n_subscripts > rank)
        return refuse(error, "too many indices: %d, for a dataset of rank %d",
                      slicing->n_subscripts, rank);
    *slab = (struct slab){.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        const struct subscript *subscript = subscript_for(slicing, rank, axis);
        slab->stride[axis] = 1;
        if (subscript->is_slice)
            resolve_slice(subscript, shape[axis], slab, axis);
        else if (!resolve_integer(subscript, shape[axis], slab, axis, error))
            return false;
    }
    return true;
}
