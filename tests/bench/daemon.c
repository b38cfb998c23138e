#include "tests/bench/daemon.h"

#include <err.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/support.h"

#define START_TIME (10 * SECOND)
/* The workers start after the socket answers, and starting up is on neither side's clock. */
#define WORKER_START_TIME (100 * MILLISECOND)

static _Noreturn void become_daemon(const struct daemon *daemon)
{
    char *program = sibling_program("h5cached");
    /* The default store, which keeps less than one that is named. */
    if (!freopen(daemon->log_path, "w", stderr) || unsetenv("H5C_STORE") ||
        setenv("XDG_CACHE_HOME", daemon->folder, true))
        _exit(EXIT_FAILURE);
    execl(program, program, "--socket", daemon->socket, daemon->option, NULL);
    err(EXIT_FAILURE, "%s", program);
}

static void launch(struct daemon *daemon)
{
    daemon->pid = child_start();
    if (daemon->pid == 0)
        become_daemon(daemon);

    int64_t deadline = monotonic_ns() + START_TIME;
    h5c_client *client;
    int status;
    do {
        usleep(10 * MILLISECOND / MICROSECOND);
        status = h5c_connect(&client, &(h5c_options){.socket = daemon->socket});
    } while (status == H5C_ERR_NO_DAEMON && monotonic_ns() < deadline);
    if (status)
        errx(EXIT_FAILURE, "%s; see %s", h5c_last_error(), daemon->log_path);
    h5c_disconnect(client);
    usleep(WORKER_START_TIME / MICROSECOND);
}

static void terminate(const struct daemon *daemon)
{
    kill(daemon->pid, SIGTERM);
    child_await(daemon->pid);
}

void daemon_start(struct daemon *daemon, const char *option, const char *log_path)
{
    *daemon = (struct daemon){
        .folder = must_format("/tmp/h5cbench-XXXXXX"), .option = option, .log_path = log_path};
    if (!mkdtemp(daemon->folder))
        err(EXIT_FAILURE, "%s", daemon->folder);
    daemon->socket = must_format("%s/socket", daemon->folder);
    launch(daemon);
}

void daemon_restart(struct daemon *daemon)
{
    terminate(daemon);
    launch(daemon);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void daemon_stop(struct daemon *daemon)
{
    terminate(daemon);
    nftw(daemon->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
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
