#include "server/worker/hdf5/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/worker/hdf5/novelty.h"
#include "server/worker/hdf5/release.h"
#include "server/worker/runtime/memory_limit.h"

#define CHECKSUMMED_HEADER 2 /* the latest version of an object header */

static int recorded_status;
static bool is_for_memory;
static enum novelty novelty;
static const char *new_part;
static char cause[2 * KIB];

static herr_t visit_error(unsigned depth, const H5E_error2_t *entry, void *text)
{
    if (depth == 0 && entry->desc)
        *(const char **)text = entry->desc;
    return 0;
}

const char *hdf5_error(void)
{
    const char *text = "no reason given";
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, visit_error, &text);
    return text;
}

void failure_reset(void)
{
    recorded_status = H5C_OK;
    novelty = NOT_NEW;
    errno = 0;
}

const char *failure_cause(void)
{
    return cause;
}

int failure(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    recorded_status = status;
    is_for_memory = false;
    novelty = NOT_NEW;
    return status;
}

bool failure_is_for_memory(void)
{
    return is_for_memory;
}

int failure_for_memory(void)
{
    int status = failure(H5C_ERR_LIMIT, ALLOWANCE_CAUSE);
    is_for_memory = true;
    return status;
}

int failure_for_errno(int error)
{
    if (error == EACCES)
        return failure(H5C_ERR_PERMISSION, "its file system does not let the daemon's account in");
    return failure(error == ESTALE ? H5C_ERR_CHANGED : H5C_ERR_IO, "%s", strerror(error));
}

static int failure_as_too_new(bool is_certain)
{
    return failure(H5C_ERR_UNSUPPORTED,
                   is_certain ? "its %s is too new for the daemon's libhdf5 %s; use an h5cached "
                                "that has a newer libhdf5"
                              : "its %s is either too new for the daemon's libhdf5 %s, or "
                                "damaged; try an h5cached that has a newer libhdf5",
                   new_part, hdf5_release().text);
}

bool failure_depends_on_header(void)
{
    return novelty == NEW_IF_SIGNED || novelty == NEW_IF_CHECKSUMMED;
}

int failure_given_header(int status, unsigned version)
{
    if (novelty == NEW_IF_SIGNED && version > CHECKSUMMED_HEADER)
        return failure_as_too_new(false);
    if (novelty == NEW_IF_CHECKSUMMED && version == CHECKSUMMED_HEADER)
        return failure_as_too_new(true);
    return status;
}

int failure_in_hdf5(void)
{
    if (recorded_status)
        return recorded_status;
    /* A filter does not say why it failed, so check errno for a refused mmap of its own. */
    if (errno == ENOMEM)
        memory_give_up(0);
    if (errno == EFBIG)
        return failure(H5C_ERR_LIMIT, FILE_SIZE_CAUSE);
    const char *complaint = hdf5_error();
    enum novelty found = novelty_of(complaint, &new_part);
    int status = found <= NEW_IF_SIGNED ? failure(H5C_ERR_CORRUPT, "libhdf5: %s", complaint)
                                        : failure_as_too_new(found == SURELY_NEW);
    novelty = found;
    return status;
}

int failure_unless_corrupt(void)
{
    int rc = failure_in_hdf5();
    if (rc != H5C_ERR_CORRUPT)
        return rc;
    failure_reset();
    return H5C_OK;
}
