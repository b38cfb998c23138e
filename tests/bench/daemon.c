#include "tests/bench/daemon.h"

#include <err.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/support.h"

#define START_TIME (10 * SECOND)
/* The workers start after the socket answers, and starting up is on neither side's clock. */
#define WORKER_START_TIME (100 * MILLISECOND)

static _Noreturn void become_daemon(const char *socket, const char *option, const char *log_path)
{
    char *program = sibling_program("h5cached");
    if (!freopen(log_path, "w", stderr))
        _exit(EXIT_FAILURE);
    execl(program, program, "--socket", socket, option, NULL);
    err(EXIT_FAILURE, "%s", program);
}

void daemon_start(struct daemon *daemon, const char *option, const char *log_path)
{
    daemon->folder = must_format("/tmp/h5cbench-XXXXXX");
    if (!mkdtemp(daemon->folder))
        err(EXIT_FAILURE, "%s", daemon->folder);
    daemon->socket = must_format("%s/socket", daemon->folder);
    daemon->pid = child_start();
    if (daemon->pid == 0)
        become_daemon(daemon->socket, option, log_path);

    int64_t deadline = monotonic_ns() + START_TIME;
    h5c_client *client;
    int status;
    do {
        usleep(10 * MILLISECOND / MICROSECOND);
        status = h5c_connect(&client, &(h5c_options){.socket = daemon->socket});
    } while (status == H5C_ERR_NO_DAEMON && monotonic_ns() < deadline);
    if (status)
        errx(EXIT_FAILURE, "%s; see %s", h5c_last_error(), log_path);
    h5c_disconnect(client);
    usleep(WORKER_START_TIME / MICROSECOND);
}

void daemon_stop(struct daemon *daemon)
{
    kill(daemon->pid, SIGTERM);
    child_await(daemon->pid);
    rmdir(daemon->folder);
    free(daemon->socket);
    free(daemon->folder);
}

uint64_t daemon_peak_memory(const struct daemon *daemon)
{
    /* The kernel lists children by the thread that started them. */
    char *pattern = must_format("/proc/%d/task/*/children", daemon->pid), word[16];
    glob_t lists;
    if (glob(pattern, 0, NULL, &lists))
        errx(EXIT_FAILURE, "cannot find %s", pattern);
    uint64_t workers = 0;
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *children = fopen(lists.gl_pathv[i], "r");
        while (children && fscanf(children, "%15s", word) == 1)
            workers += peak_memory((pid_t)strtol(word, NULL, 10));
        if (children)
            fclose(children);
    }
    if (workers == 0)
        errx(EXIT_FAILURE, "cannot measure the daemon's workers");
    globfree(&lists);
    free(pattern);
    return peak_memory(daemon->pid) + workers;
}
