#include "client/src/file/watch.h"

#include <dirent.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "client/src/base/imports.h"
#include "client/src/base/lock.h"
#include "client/src/file/open_files.h"

static _Thread_local struct loan {
    struct h5c_file *pin; /* NULL for a scratch file */
    int fd;
    bool is_offered;
    const char *only;
    char *name; /* the name under which libhdf5 has opened the lent file */
    bool was_locked;
} loan;

static struct watcher watcher;
static _Thread_local int decoy = -1;

void loan_begin(struct h5c_file *pin, int fd, const char *only)
{
    loan = (struct loan){.pin = pin, .fd = fd, .is_offered = true, .only = only};
}

struct loan_outcome loan_end(void)
{
    struct loan_outcome outcome = {loan.name != NULL, loan.was_locked};
    free(loan.name);
    loan = (struct loan){0};
    return outcome;
}

/* The length of what comes before the ending, or -1 if the text has another. */
static ptrdiff_t length_before(const char *text, const char *ending)
{
    ptrdiff_t length = (ptrdiff_t)strlen(text) - (ptrdiff_t)strlen(ending);
    return length >= 0 && strcmp(text + length, ending) == 0 ? length : -1;
}

/* Ignores repeated slashes. */
static bool is_same_path(const char *first, const char *second)
{
    while (*first && *first == *second) {
        first += MAX(strspn(first, "/"), 1);
        second += MAX(strspn(second, "/"), 1);
    }
    return *first == *second;
}

static bool is_lent_name(const char *name)
{
    return loan.name && strcmp(name, loan.name) == 0;
}

static int take_loan(const char *name)
{
    if (!loan.name && !(loan.name = strdup(name)))
        return -1;
    if (!loan.pin)
        return fcntl(loan.fd, F_DUPFD_CLOEXEC, 0);
    errno = ENOMEM;
    return open_files_note_loan(loan.pin) ? loan.fd : -1;
}

/* Whether libhdf5 may keep `fd`. A handover still works: libhdf5 has yet to search its files. */
static bool admit(int fd, bool writes)
{
    struct file_status status;
    if (stat_fd(fd, STAT_CACHED, &status) || !S_ISREG(status.mode))
        return true;
    if (watcher.notice && !loan.is_offered && open_files_is_held(&status))
        watcher.notice((uint64_t[]){status.stamp.device, status.stamp.inode}, writes);
    return open_files_note_open(fd, &status.stamp, writes, false);
}

/*
 * libhdf5 takes a source or a linked file that it cannot open for missing, and gives fill values or
 * looks further. To make it fail instead, give it a decoy: a file that opens, but cannot be locked
 * or read.
 */
static int open_decoy(void)
{
    decoy = memfd_create("held", MFD_CLOEXEC);
    if (decoy >= 0 && ftruncate(decoy, 1))
        fd_close(&decoy);
    return decoy;
}

static int on_open(const char *name, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    DEFER_CANCELLATION;
    bool writes = (flags & O_ACCMODE) != O_RDONLY;
    if (loan.only && !is_same_path(name, loan.only)) {
        errno = ENOENT;
        return -1;
    }
    if (loan.is_offered && !(writes && loan.pin) && (!loan.name || is_lent_name(name)))
        return take_loan(name);
    struct file_status status;
    /* Open a held file all the same, without O_TRUNC, since the kernel's own error comes first. */
    bool would_empty_held =
        flags & O_TRUNC && stat_path(name, STAT_PLAIN, &status) == 0 && open_files_is_held(&status);
    int fd, error;
    do {
        fd = open(name, would_empty_held ? flags & ~O_TRUNC : flags, mode);
        error = errno;
    } while (fd < 0 &&
             (descriptors_make_room(error) || (error == EMFILE && watcher.free_descriptors())));
    if (fd >= 0 && (would_empty_held || !admit(fd, writes))) {
        close(fd);
        fd = would_empty_held ? -1 : open_decoy();
        error = EBUSY;
    }
    errno = error;
    return fd;
}

static int on_close(int fd)
{
    DEFER_CANCELLATION;
    decoy = fd == decoy ? -1 : decoy;
    return open_files_close(fd);
}

static int on_flock(int fd, int operation)
{
    loan.was_locked |= !(operation & LOCK_UN);
    if (fd != decoy)
        return open_files_flock(fd, operation);
    errno = EBUSY;
    return -1;
}

static const char *lent_link_target(const char *name)
{
    return is_lent_name(name) && loan.pin ? loan.pin->link_target : NULL;
}

static int on_stat(const char *name, struct stat *status)
{
    return is_lent_name(name) ? fstat(loan.fd, status) : stat(name, status);
}

static int on_lstat(const char *name, struct stat *status)
{
    int rc = is_lent_name(name) ? fstat(loan.fd, status) : lstat(name, status);
    if (rc == 0 && lent_link_target(name))
        status->st_mode = S_IFLNK | ACCESSPERMS;
    return rc;
}

/* A libhdf5 that was built before glibc 2.33 calls these. There is one struct on 64-bit Linux. */
static int on_versioned_stat(int version, const char *name, struct stat *status)
{
    (void)version;
    return on_stat(name, status);
}

static int on_versioned_lstat(int version, const char *name, struct stat *status)
{
    (void)version;
    return on_lstat(name, status);
}

static char *on_realpath(const char *name, char *resolved)
{
    const char *target = lent_link_target(name);
    if (!target || !resolved)
        return target ? strdup(target) : realpath(name, resolved);
    snprintf(resolved, PATH_MAX, "%s", target);
    return resolved;
}

/* Gives the folder at the time of the hold, where libhdf5 will look for linked files. */
static char *on_getcwd(char *folder, size_t size)
{
    ptrdiff_t length = loan.name && loan.pin ? length_before(loan.pin->path, loan.name) : -1;
    if (length <= 0 || (size_t)length >= size || !folder)
        return getcwd(folder, size);
    *(char *)mempcpy(folder, loan.pin->path, (size_t)MAX(length - 1, 1)) = '\0';
    return folder;
}

static bool presume_all_open(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));)
        if (*entry->d_name != '.')
            open_files_presume_open((int)strtol(entry->d_name, NULL, 10));
    return descriptors && closedir(descriptors) == 0;
}

bool watch_libhdf5(const void *function, struct watcher calls)
{
    watcher = calls;
    /* The fortified forms only add an argument at the end. */
    static const struct import imports[] = {
        {"open", on_open},
        {"open64", on_open},
        {"close", on_close},
        {"flock", on_flock},
        {"stat", on_stat},
        {"stat64", on_stat},
        {"__xstat", on_versioned_stat},
        {"__xstat64", on_versioned_stat},
        {"lstat", on_lstat},
        {"lstat64", on_lstat},
        {"__lxstat", on_versioned_lstat},
        {"__lxstat64", on_versioned_lstat},
        {"realpath", on_realpath},
        {"__realpath_chk", on_realpath},
        {"getcwd", on_getcwd},
        {"__getcwd_chk", on_getcwd},
    };
    return imports_replace(function, imports, LENGTH(imports)) && presume_all_open();
}
