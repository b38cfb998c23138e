/* h5coldkernel COMMAND...: runs it as on Linux 4.18, which refuses later calls and flags. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "proto/util/base.h"

#define FIRST_LATER_CALL 424  /* pidfd_send_signal */
#define FIRST_LATER_ADVICE 20 /* MADV_COLD */
#define FIRST_LATER_SEAL 0x10 /* F_SEAL_FUTURE_WRITE */

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define LOAD_CALL LOAD(offsetof(struct seccomp_data, nr))
#define LOAD_ARGUMENT(i) LOAD(offsetof(struct seccomp_data, args[i]) + (HOST_BIG_ENDIAN ? 4 : 0))
#define UNLESS(comparison, value, skip) BPF_JUMP(BPF_JMP | (comparison) | BPF_K, value, 0, skip)
#define REFUSE(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))

static struct sock_filter rules[] = {
    LOAD_CALL,
    UNLESS(BPF_JGE, FIRST_LATER_CALL, 1),
    REFUSE(ENOSYS),

    UNLESS(BPF_JEQ, SYS_madvise, 3),
    LOAD_ARGUMENT(2),
    UNLESS(BPF_JGE, FIRST_LATER_ADVICE, 1),
    REFUSE(EINVAL),

    LOAD_CALL,
    UNLESS(BPF_JEQ, SYS_fcntl, 5),
    LOAD_ARGUMENT(1),
    UNLESS(BPF_JEQ, F_ADD_SEALS, 3),
    LOAD_ARGUMENT(2),
    UNLESS(BPF_JGE, FIRST_LATER_SEAL, 1),
    REFUSE(EINVAL),

    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: h5coldkernel COMMAND...\n", stderr);
        return 2;
    }

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}) == 0)
        execvp(argv[1], argv + 1);
    perror("h5coldkernel");
    return 127;
}
