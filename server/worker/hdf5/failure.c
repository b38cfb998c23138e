#include "server/worker/hdf5/failure.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/worker/runtime/memory_limit.h"

#define CHECKSUMMED_HEADER 2 /* the latest version of an object header */

/* Whether an error of libhdf5's means that the file has a newer format than libhdf5 knows. */
enum format_age {
    NOT_NEW,
    /* Random bytes give this error too, so it counts only if the header has a signature. */
    NEW_IF_SIGNED,
    NEW_OR_DAMAGED,
    NEW_IF_CHECKSUMMED, /* in an object header, and only version 2 headers have a checksum */
    SURELY_NEW,         /* libhdf5 has verified the block's checksum */
};

/* Error codes are the same as for damage, so match the message. The first match counts. */
static const struct {
    const char *pattern, *part;
    enum format_age format_age;
} known_errors[] = {
    {"bad superblock version*", "superblock", NEW_OR_DAMAGED},
    {"bad object header version*", "object header", NEW_IF_SIGNED},
    {"unknown object header status flag*", "object header", NEW_OR_DAMAGED},
    {"unknown message with 'fail if unknown'*", "object header", NEW_IF_CHECKSUMMED},
    {"bad version number for datatype*", "datatype", NEW_IF_CHECKSUMMED},
    {"unknown datatype class*", "datatype", NEW_IF_CHECKSUMMED},
    {"invalid reference type*", "kind of reference", NEW_OR_DAMAGED},
    {"reference version*", "kind of reference", NEW_OR_DAMAGED},
    {"bad version number for layout*", "storage layout", NEW_IF_CHECKSUMMED},
    {"[Ii]nvalid layout class*", "storage layout", NEW_IF_CHECKSUMMED},
    {"[Ii]nvalid chunk index type*", "chunk index", NEW_IF_CHECKSUMMED},
    {"unknown chunk index type*", "chunk index", NEW_IF_CHECKSUMMED},
    {"wrong * array * version", "chunk index", SURELY_NEW},
    {"wrong B-tree * version", "index", SURELY_NEW},
    {"bad version # of encoded VDS*", "list of virtual sources", NEW_OR_DAMAGED},
    {"bad version number for * selection", "stored selection", NEW_OR_DAMAGED},
    {"wrong version number in dataspace*", "dataspace", NEW_IF_CHECKSUMMED},
    {"bad version number for attribute*", "attribute", NEW_IF_CHECKSUMMED},
    {"bad version number for fill value*", "fill value", NEW_IF_CHECKSUMMED},
    {"bad version number for filter*", "list of filters", NEW_IF_CHECKSUMMED},
    {"bad version number for *message", "object header", NEW_IF_CHECKSUMMED},
    {"unknown flag for *message", "object header", NEW_IF_CHECKSUMMED},
    {"bad flag value for message", "object header", NEW_IF_CHECKSUMMED},
    {"[Bb]ad* version*", "metadata", NEW_OR_DAMAGED},
    {"[Ww]rong* version*", "metadata", NEW_OR_DAMAGED},
    {"incorrect* version*", "metadata", NEW_OR_DAMAGED},
    {"unknown* version*", "metadata", NEW_OR_DAMAGED},
};

/* Sets `part` to what a user would call the thing that libhdf5 refused. */
static enum format_age classify_error(const char *message, const char **part)
{
    for (size_t i = 0; i < LENGTH(known_errors); i++) {
        if (fnmatch(known_errors[i].pattern, message, 0) == 0) {
            *part = known_errors[i].part;
            return known_errors[i].format_age;
        }
    }
    return NOT_NEW;
}

static int recorded_status;
static bool is_for_memory;
static enum format_age format_age;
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
    format_age = NOT_NEW;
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
    format_age = NOT_NEW;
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
    return format_age == NEW_IF_SIGNED || format_age == NEW_IF_CHECKSUMMED;
}

int failure_given_header(int status, unsigned version)
{
    if (format_age == NEW_IF_SIGNED && version > CHECKSUMMED_HEADER)
        return failure_as_too_new(false);
    if (format_age == NEW_IF_CHECKSUMMED && version == CHECKSUMMED_HEADER)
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
    const char *message = hdf5_error();
    enum format_age found = classify_error(message, &new_part);
    int status = found <= NEW_IF_SIGNED ? failure(H5C_ERR_CORRUPT, "libhdf5: %s", message)
                                        : failure_as_too_new(found == SURELY_NEW);
    format_age = found;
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
