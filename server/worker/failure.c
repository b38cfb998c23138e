#include "server/worker/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static int recorded_status;
static uint64_t n_starvations;
static char cause[2 * KIB];

static herr_t visit_error(unsigned depth, const H5E_error2_t *entry, void *text)
{
    if (depth == 0 && entry->desc)
        *(const char **)text = entry->desc;
    return 0;
}

const char *library_error(void)
{
    const char *text = "no reason given";
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, visit_error, &text);
    return text;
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

uint64_t failure_starvations(void)
{
    return n_starvations;
}

int fail_for_memory(void)
{
    n_starvations++;
    return fail(H5C_ERR_LIMIT, "it needs more memory than the daemon's --memory leaves for it");
}

int fail_for_errno(int error)
{
    return fail(error == ESTALE ? H5C_ERR_CHANGED : H5C_ERR_IO, "%s", strerror(error));
}

int fail_in_library(void)
{
    if (recorded_status)
        return recorded_status;
    /* Filters do not say why they failed, and a full heap has no room for an error stack. */
    if (errno == ENOMEM)
        return fail_for_memory();
    return fail(H5C_ERR_CORRUPT, "libhdf5: %s", library_error());
}

int fail_unless_refused(void)
{
    int rc = fail_in_library();
    if (rc != H5C_ERR_CORRUPT)
        return rc;
    failure_reset();
    return H5C_OK;
}
