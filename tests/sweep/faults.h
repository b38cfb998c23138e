/*
 * This program defines malloc and the system calls itself, so the library, its dependencies and
 * the C library all come here first. Any of their calls can be made to fail.
 */
#pragma once

#include <errno.h>

#include "proto/util/base.h"

/* Calls that are just passed on or refused: name, what it returns on failure, and its errors. */
#define PLAIN_CALLS(X)                                                                             \
    X(access, -1, EIO)                                                                             \
    X(clock_nanosleep, EINTR, EINTR)                                                               \
    X(faccessat, -1, EIO)                                                                          \
    X(fallocate, -1, EINTR)                                                                        \
    X(fcntl, -1, EMFILE)                                                                           \
    X(fgetxattr, -1, EIO)                                                                          \
    X(flock, -1, ENOLCK)                                                                           \
    X(fstat, -1, EIO)                                                                              \
    X(fstatfs, -1, EIO)                                                                            \
    X(getcwd, 0, ENOENT)                                                                           \
    X(getgroups, -1, EINVAL)                                                                       \
    X(gethostname, -1, ENAMETOOLONG)                                                               \
    X(getrandom, -1, EAGAIN)                                                                       \
    X(getrlimit, -1, EPERM)                                                                        \
    X(lstat, -1, EIO)                                                                              \
    X(madvise, -1, EAGAIN)                                                                         \
    X(mmap, -1, ENOMEM, ENODEV)                                                                    \
    X(mprotect, -1, ENOMEM)                                                                        \
    X(munlock, -1, ENOMEM)                                                                         \
    X(name_to_handle_at, -1, EPERM)                                                                \
    X(open, -1, EIO, EMFILE, EINTR, ESTALE)                                                        \
    X(openat, -1, EIO, EMFILE)                                                                     \
    X(pipe2, -1, EMFILE)                                                                           \
    X(posix_fadvise, EINVAL, EINVAL)                                                               \
    X(posix_spawnp, EAGAIN, EAGAIN)                                                                \
    X(ppoll, -1, EINTR, ENOMEM)                                                                    \
    X(pread, -1, EIO, EINTR, ESTALE)                                                               \
    X(preadv2, -1, EAGAIN, EOPNOTSUPP)                                                             \
    X(process_vm_readv, -1, EPERM, EFAULT, ENOMEM)                                                 \
    X(process_vm_writev, -1, EPERM, EFAULT, ENOMEM)                                                \
    X(pwrite, -1, ENOSPC)                                                                          \
    X(read, -1, EINTR)                                                                             \
    X(readlink, -1, EIO)                                                                           \
    X(realpath, 0, EIO)                                                                            \
    X(sched_getaffinity, -1, EINVAL)                                                               \
    X(sendmsg, -1, ENOBUFS, EINTR, EAGAIN, EPIPE, ETOOMANYREFS)                                    \
    X(socket, -1, EMFILE)                                                                          \
    X(stat, -1, EIO)                                                                               \
    X(statx, -1, EIO, EINTR, ESTALE)                                                               \
    X(sync_file_range, -1, EIO)                                                                    \
    X(waitpid, -1, ECHILD)

/* Those that faults.c has to write out. "malloc" stands for all of its family. */
#define SPECIAL_CALLS(X)                                                                           \
    X(malloc, 0, ENOMEM)                                                                           \
    X(close, -1, EIO)                                                                              \
    X(connect, -1, ECONNREFUSED, EAGAIN, EINTR)                                                    \
    X(dlopen, 0, ENOENT)                                                                           \
    X(getsockopt, -1, EBADF)                                                                       \
    X(lseek, -1, EBADF)                                                                            \
    X(mkdir, -1, ENOSPC)                                                                           \
    X(pthread_create, EAGAIN, EAGAIN)                                                              \
    X(recvmsg, -1, ENOMEM, EINTR, ECONNRESET)

#define ALL_CALLS(X) SPECIAL_CALLS(X) PLAIN_CALLS(X)
#define CALL_ENUMERATOR(name, ...) CALL_##name,
enum call {
    ALL_CALLS(CALL_ENUMERATOR) N_CALLS
};

struct fault {
    enum call call; /* N_CALLS: none */
    int error;
    size_t nth;   /* counted from 1, over all threads */
    bool lasting; /* the later ones fail too */
};

/* Sockets and their folders outside `folder` do not exist, so no other daemon is ever reached. */
void faults_confine(const char *folder);
void faults_arm(struct fault fault);
/* Returns whether the fault struck. */
bool faults_disarm(void);
/* How often it was called while armed. */
size_t faults_count(enum call call);

/* From now on, allocations are recorded until they are freed. */
void faults_track_memory(void);
size_t faults_live_allocations(void);
/*
 * Whether the library was told that this descriptor is no longer its own, as when the program has
 * closed it. It must then leave the number alone.
 */
bool faults_disowned(int fd);
