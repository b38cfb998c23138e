#include "server/worker/hdf5/redirect.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/interpose.h"

static struct redirect {
    const struct layout *layout; /* NULL while opens are left alone */
    struct bytes left;
    size_t stretch, element_bytes_given;
    int memory;
} redirect;

int redirect_begin(const struct layout *layout, struct bytes elements)
{
    int memory = memfd_create("h5cached-external", MFD_CLOEXEC);
    if (memory < 0)
        return failure_for_errno(errno);
    redirect = (struct redirect){.layout = layout, .left = elements, .memory = memory};
    return H5C_OK;
}

int redirect_end(int status)
{
    fd_close(&redirect.memory);
    redirect.layout = NULL;
    if (status == H5C_OK && redirect.left.size > 0)
        return failure(H5C_ERR_UNSUPPORTED,
                       "libhdf5 did not read its external storage as expected");
    return status;
}

/* libhdf5 opens the stretches of an element in order, from the first that is not empty. */
static int open_next_stretch(void)
{
    const struct layout *layout = redirect.layout;
    if (redirect.element_bytes_given == 0)
        for (redirect.stretch = 0; redirect.stretch < layout->n_stretches &&
                                   layout->stretches[redirect.stretch].size == 0;)
            redirect.stretch++;
    errno = EIO;
    if (redirect.stretch == layout->n_stretches || redirect.left.size == 0)
        return -1;
    const struct stretch *stretch = &layout->stretches[redirect.stretch++];
    size_t size = MIN(stretch->size, layout->stored_size - redirect.element_bytes_given);
    if (pwrite(redirect.memory, redirect.left.data, size, (off_t)stretch->offset) != (ssize_t)size)
        return -1;
    redirect.left = (struct bytes){redirect.left.data + size, redirect.left.size - size};
    redirect.element_bytes_given = (redirect.element_bytes_given + size) % layout->stored_size;
    return fcntl(redirect.memory, F_DUPFD_CLOEXEC, 0);
}

/* The asm labels bypass fcntl.h, which may rename open and open64 or define them inline. */
INTERPOSED int redirected_open(const char *path, int flags, ...) __asm__("open");
INTERPOSED int redirected_open64(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));

int redirected_open(const char *path, int flags, ...)
{
    if (redirect.layout)
        return open_next_stretch();
    va_list arguments;
    va_start(arguments, flags);
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat64(AT_FDCWD, path, flags, mode);
}
