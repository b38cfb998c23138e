#include "server/worker/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/worker/memory.h"

static int recorded_status;
static bool is_for_memory;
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
    is_for_memory = false;
    return status;
}

bool failure_is_for_memory(void)
{
    return is_for_memory;
}

int fail_for_memory(void)
{
    int status = fail(H5C_ERR_LIMIT, ALLOWANCE_CAUSE);
    is_for_memory = true;
    return status;
}

int fail_for_errno(int error)
{
    if (error == EACCES)
        return fail(H5C_ERR_PERMISSION, "its file system does not let the daemon's account in");
    return fail(error == ESTALE ? H5C_ERR_CHANGED : H5C_ERR_IO, "%s", strerror(error));
}

int fail_in_library(void)
{
    if (recorded_status)
        return recorded_status;
    /* A filter may have mapped memory for itself, and does not say why it failed. */
    if (errno == ENOMEM)
        memory_give_up(0);
    if (errno == EFBIG)
        return fail(H5C_ERR_LIMIT, FILE_SIZE_CAUSE);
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
