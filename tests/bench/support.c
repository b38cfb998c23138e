#include "tests/bench/support.h"

#include <err.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/bench/job.h"

#define DAEMON_START_TIME (10 * SECOND)

hid_t must_hdf5(hid_t result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "libhdf5 failed");
    return result;
}

void must_h5c(int status)
{
    if (status != H5C_OK)
        errx(EXIT_FAILURE, "%s", h5c_last_error());
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        err(EXIT_FAILURE, "vasprintf");
    va_end(arguments);
    return text;
}

void *must_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    return memory;
}

pid_t child_start(void)
{
    fflush(stdout);
    pid_t pid = fork();
    if (pid < 0)
        err(EXIT_FAILURE, "fork");
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    return pid;
}

void child_await(pid_t pid)
{
    int status;
    if (waitpid(pid, &status, 0) < 0)
        err(EXIT_FAILURE, "waitpid");
    if (WIFSIGNALED(status))
        errx(EXIT_FAILURE, "process %d died of signal %d", pid, WTERMSIG(status));
    if (WEXITSTATUS(status))
        errx(EXIT_FAILURE, "process %d exited with %d", pid, WEXITSTATUS(status));
}

static _Noreturn void become_daemon(const char *socket)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        err(EXIT_FAILURE, "/proc/self/exe");
    char *program = must_format("%s/h5cached", dirname(self));
    execl(program, program, "--socket", socket, NULL);
    err(EXIT_FAILURE, "%s", program);
}

void daemon_start(struct daemon *daemon)
{
    daemon->folder = must_format("/tmp/h5cbench-XXXXXX");
    if (!mkdtemp(daemon->folder))
        err(EXIT_FAILURE, "%s", daemon->folder);
    daemon->socket = must_format("%s/socket", daemon->folder);
    daemon->pid = child_start();
    if (daemon->pid == 0)
        become_daemon(daemon->socket);

    int64_t deadline = monotonic_ns() + DAEMON_START_TIME;
    h5c_client *client;
    int status;
    do {
        usleep(10 * MILLISECOND / MICROSECOND);
        status = h5c_connect(&client, &(h5c_options){.socket = daemon->socket});
    } while (status == H5C_ERR_NO_DAEMON && monotonic_ns() < deadline);
    must_h5c(status);
    h5c_disconnect(client);
}

void daemon_stop(struct daemon *daemon)
{
    kill(daemon->pid, SIGTERM);
    child_await(daemon->pid);
    rmdir(daemon->folder);
    free(daemon->socket);
    free(daemon->folder);
}
