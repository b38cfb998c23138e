#include "server/worker/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

static int recorded_status;
static char cause[2 * KIB];

static herr_t visit_error(unsigned depth, const H5E_error2_t *entry, void *context)
{
    struct library_error *error = context;
    if (depth == 0) {
        error->major = entry->maj_num;
        error->minor = entry->min_num;
        error->text = entry->desc ? entry->desc : error->text;
    }
    error->in_lookup |= entry->maj_num == H5E_SYM;
    return 0;
}

struct library_error library_error(void)
{
    struct library_error error = {.text = "no reason given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, visit_error, &error);
    return error;
}

void failure_reset(void)
{
    recorded_status = H5C_OK;
    errno = 0;
}

const char *failure_cause(void)
{
    return cause;
}

int fail(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    recorded_status = status;
    return status;
}

int fail_for_memory(void)
{
    return fail(H5C_ERR_LIMIT, "it needs more memory than the daemon's --memory leaves for it");
}

int fail_in_library(void)
{
    if (recorded_status)
        return recorded_status;
    /* Filters do not say why they failed, and a full heap has no room for an error stack. */
    if (errno == ENOMEM)
        return fail_for_memory();
    return fail(H5C_ERR_CORRUPT, "libhdf5: %s", library_error().text);
}
