/* Constants that glibc 2.28 and the headers of Linux 4.18 lack. Older kernels refuse them, so every
 * caller has a fallback. Calls added since Linux 5.1 have one number on all architectures. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_PIDFD_OPEN 434         /* Linux 5.3 */
#define KERNEL_FACCESSAT2 439         /* 5.8 */
#define KERNEL_CLOSE_RANGE 436        /* 5.9 */
#define KERNEL_CLOSE_RANGE_UNSHARE 2  /* 5.9 */
#define KERNEL_MADV_POPULATE_WRITE 23 /* 5.14 */

/* glibc has no gettid() before 2.30. */
static inline pid_t thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}
