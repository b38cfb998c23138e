#include "tests/bench/support.h"

#include <err.h>
#include <libgen.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

hid_t must_hdf5(hid_t result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "libhdf5 failed");
    return result;
}

void must_h5c(int status)
{
    if (status != H5C_OK)
        errx(EXIT_FAILURE, "%s (%s)", h5c_last_error(), h5c_strerror(status));
}

hid_t hdf5_type(h5c_type type)
{
    switch (type) {
    case H5C_UINT16:
        return H5T_NATIVE_UINT16;
    case H5C_INT32:
        return H5T_NATIVE_INT32;
    case H5C_FLOAT32:
        return H5T_NATIVE_FLOAT;
    case H5C_FLOAT64:
        return H5T_NATIVE_DOUBLE;
    default:
        errx(EXIT_FAILURE, "no job is known to use type %d", type);
    }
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

void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(MAX(count, 1), size);
    if (!memory)
        err(EXIT_FAILURE, "calloc");
    return memory;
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

bool child_succeeds(pid_t pid)
{
    int status;
    pid = waitpid(pid, &status, 0);
    if (pid < 0)
        err(EXIT_FAILURE, "waitpid");
    if (WIFSIGNALED(status))
        warnx("process %d died of signal %d", pid, WTERMSIG(status));
    else if (WEXITSTATUS(status))
        warnx("process %d exited with %d", pid, WEXITSTATUS(status));
    return status == 0;
}

void child_await(pid_t pid)
{
    if (!child_succeeds(pid))
        exit(EXIT_FAILURE);
}

char *sibling_program(const char *name)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        err(EXIT_FAILURE, "/proc/self/exe");
    char *program = must_format("%s/%s", dirname(self), name);
    free(self);
    return program;
}

uint64_t peak_memory(pid_t pid)
{
    static const char field[] = "VmHWM:";
    char *path = must_format("/proc/%d/status", pid), line[256];
    FILE *status = fopen(path, "r");
    free(path);
    if (!status)
        return 0; /* it has just ended */
    uint64_t peak = 0;
    while (!peak && fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0)
            peak = strtoull(line + strlen(field), NULL, 10) * KIB;
    fclose(status);
    return peak;
}
