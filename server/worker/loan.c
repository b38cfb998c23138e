#include "server/worker/loan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "server/worker/failure.h"
#include "server/worker/shortcuts.h"

static struct loan {
    const struct layout *layout; /* NULL between loans */
    struct bytes left;
    size_t stretch, element_bytes_lent;
    int memory;
} loan;

int loan_begin(const struct layout *layout, struct bytes elements)
{
    int memory = memfd_create("h5cached-loan", MFD_CLOEXEC);
    if (memory < 0)
        return fail_for_errno(errno);
    loan = (struct loan){.layout = layout, .left = elements, .memory = memory};
    return H5C_OK;
}

int loan_end(int status)
{
    fd_close(&loan.memory);
    loan.layout = NULL;
    if (status == H5C_OK && loan.left.size > 0)
        return fail(H5C_ERR_UNSUPPORTED, "libhdf5 did not read its external storage as expected");
    return status;
}

/* libhdf5 opens the stretches of an element in order, from the first that is not empty. */
static int lend_next_stretch(void)
{
    const struct layout *layout = loan.layout;
    if (loan.element_bytes_lent == 0)
        for (loan.stretch = 0;
             loan.stretch < layout->n_stretches && layout->stretches[loan.stretch].size == 0;)
            loan.stretch++;
    errno = EIO;
    if (loan.stretch == layout->n_stretches || loan.left.size == 0)
        return -1;
    const struct stretch *stretch = &layout->stretches[loan.stretch++];
    size_t size = MIN(stretch->size, layout->stored_size - loan.element_bytes_lent);
    if (pwrite(loan.memory, loan.left.data, size, (off_t)stretch->offset) != (ssize_t)size)
        return -1;
    loan.left = (struct bytes){loan.left.data + size, loan.left.size - size};
    loan.element_bytes_lent = (loan.element_bytes_lent + size) % layout->stored_size;
    return fcntl(loan.memory, F_DUPFD_CLOEXEC, 0);
}

/* The labels avoid fcntl.h, which may rename these two or define them inline. */
INTERPOSED int open_or_lend(const char *path, int flags, ...) __asm__("open");
INTERPOSED int open64_or_lend(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));

int open_or_lend(const char *path, int flags, ...)
{
    if (loan.layout)
        return lend_next_stretch();
    va_list arguments;
    va_start(arguments, flags);
    bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat64(AT_FDCWD, path, flags, mode);
}
