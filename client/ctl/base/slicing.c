#include "client/ctl/base/slicing.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define QUOTED_BYTES 40

struct slice_scanner {
    const char *next, *end;
    struct slicing_error *error;
};

static bool refuse(struct slicing_error *error, const char *format, ...) PRINTF_LIKE(2);
static bool refuse(struct slicing_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.*): misfires on a file that two targets compile */
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

static bool at_end(struct slice_scanner *scanner)
{
    while (scanner->next < scanner->end && isspace((unsigned char)*scanner->next))
        scanner->next++;
    return scanner->next == scanner->end;
}

static bool expected(struct slice_scanner *scanner, const char *what)
{
    if (at_end(scanner))
        return refuse(scanner->error, "expected %s at the end", what);
    return refuse(scanner->error, "expected %s at '%.*s'", what,
                  (int)MIN(scanner->end - scanner->next, QUOTED_BYTES), scanner->next);
}

static bool accept_token(struct slice_scanner *scanner, const char *token)
{
    size_t length = strlen(token);
    if (at_end(scanner) || (size_t)(scanner->end - scanner->next) < length ||
        memcmp(scanner->next, token, length) != 0)
        return false;
    scanner->next += length;
    return true;
}

/* Gives H5C_OMITTED, and succeeds, if no number starts here. A huge number saturates. */
static bool parse_number(struct slice_scanner *scanner, int64_t *number)
{
    *number = H5C_OMITTED;
    bool minus = accept_token(scanner, "-"), has_sign = minus || accept_token(scanner, "+");
    if (at_end(scanner) || !isdigit((unsigned char)*scanner->next))
        return !has_sign || expected(scanner, "a digit");
    int64_t value = 0;
    for (; scanner->next < scanner->end && isdigit((unsigned char)*scanner->next); scanner->next++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *scanner->next - '0', &value))
            value = INT64_MAX;
    *number = minus ? -value : value;
    return true;
}

static bool parse_subscript(struct slice_scanner *scanner, h5c_subscript *subscript)
{
    *subscript = (h5c_subscript){.kind = H5C_INDEX, .step = H5C_OMITTED};
    if (!parse_number(scanner, &subscript->start))
        return false;
    if (!accept_token(scanner, ":"))
        return subscript->start != H5C_OMITTED || expected(scanner, "an integer, a slice or '...'");
    subscript->kind = H5C_SLICE;
    if (!parse_number(scanner, &subscript->stop) ||
        (accept_token(scanner, ":") && !parse_number(scanner, &subscript->step)))
        return false;
    return subscript->step != 0 || refuse(scanner->error, "a step cannot be zero");
}

static void strip_brackets(struct slice_scanner *scanner, char opening, char closing)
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
    struct slice_scanner scanner = {text.data, text.data + text.size, error};
    strip_brackets(&scanner, '[', ']');
    strip_brackets(&scanner, '(', ')');

    bool after_ellipsis = false;
    while (!at_end(&scanner)) {
        if (accept_token(&scanner, "...")) {
            if (after_ellipsis)
                return refuse(error, "there can be only one '...'");
            after_ellipsis = true;
            slicing->subscripts[slicing->n_subscripts++].kind = H5C_ELLIPSIS;
        } else {
            if (slicing->n_subscripts - after_ellipsis == H5C_MAX_RANK)
                return refuse(error, "no dataset has more than %d axes", H5C_MAX_RANK);
            if (!parse_subscript(&scanner, &slicing->subscripts[slicing->n_subscripts++]))
                return false;
        }
        if (!accept_token(&scanner, ",") && !at_end(&scanner))
            return expected(&scanner, "a comma");
    }
    return true;
}
