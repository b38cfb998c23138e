/* Starts a private daemon, or that of `h5cctl run`. The daemon inherits none of the program's
 * descriptors or signal settings, and resets its other inherited state itself. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "client/src/daemon/install.h"
#include "client/src/daemon/locate.h"
#include "h5ctools.h"
#include "proto/util/inherited_fds.h"
#include "proto/util/threads.h"
#include "proto/wire/endpoint.h"

static int arrange_files(posix_spawn_file_actions_t *actions, int input, int log)
{
    int error = spawn_pass_fd(actions, log, STDERR_FILENO);
    if (!error && input >= 0)
        error = spawn_pass_fd(actions, input, STDIN_FILENO);
    for (int fd = input >= 0 ? STDOUT_FILENO : STDIN_FILENO; !error && fd <= STDOUT_FILENO; fd++)
        error = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    return error ? error : spawn_close_fds_from(actions, STDERR_FILENO + 1);
}

int tools_spawn_daemon(struct daemon_spawn *spawn)
{
    struct install install;
    install_find(spawn->program, &install);
    memcpy(spawn->found, install.program, sizeof spawn->found);
    char plugins[sizeof HDF5PLUGIN_VARIABLE + PATH_MAX];
    snprintf(plugins, sizeof plugins, HDF5PLUGIN_VARIABLE "=%s", install.plugins);
    size_t n_variables = 0;
    while (environ && environ[n_variables])
        n_variables++;

    char *const first[] = {PROGRAM_NAME, "--socket", (char *)spawn->socket};
    size_t n_words = LENGTH(first) + spawn->n_options;
    char **words = calloc(n_words + 1 + 1 + n_variables + 1, sizeof *words);
    if (!words)
        return ENOMEM;
    memcpy(mempcpy(words, first, sizeof first), spawn->options, spawn->n_options * sizeof *words);
    char **variables = words + n_words + 1;
    variables[0] = plugins;
    for (size_t i = 0; i < n_variables; i++)
        variables[1 + i] = environ[i];

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = arrange_files(&actions, spawn->input, spawn->log);
    if (!error)
        error = posix_spawnp(&spawn->pid, spawn->found, &actions, &attributes, words, variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(words);
    return error;
}

/* Polls waitpid, not the pipe for EOF: another thread's fork may hold the pipe's write end. */
static int await_start(pid_t child, int log_pipe, int64_t deadline)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) { /* -1 if the program has reaped the child */
        if (monotonic_ns() > deadline) {
            kill(child, SIGKILL);
            TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
            return FAIL(H5C_ERR_TIMEOUT, "the private daemon did not start in time");
        }
        sleep_ns(MILLISECOND / 2);
    }
    if (status == 0)
        return H5C_OK;
    char said[512];
    ssize_t size = read(log_pipe, said, sizeof said);
    while (size > 0 && said[size - 1] == '\n')
        size--;
    return FAIL(H5C_ERR_NO_DAEMON, "the private daemon did not start%s%.*s", size > 0 ? ": " : "",
                (int)MAX(size, 0), said);
}

int start_private_daemon(const char *program, const char *socket_path, int64_t deadline)
{
    int log_pipe[2];
    if (pipe2(log_pipe, O_CLOEXEC | O_NONBLOCK))
        return fail_errno(errno, "cannot start a private daemon");
    struct daemon_spawn spawn = {.program = program,
                                 .socket = socket_path,
                                 .options = (char *[]){"--private"},
                                 .n_options = 1,
                                 .input = -1,
                                 .log = log_pipe[1]};
    int error = tools_spawn_daemon(&spawn);
    close(log_pipe[1]);
    int rc = error ? FAIL(H5C_ERR_NO_DAEMON, "no daemon runs, and %s cannot be started: %s",
                          spawn.found, errno_text(error))
                   : await_start(spawn.pid, log_pipe[0], deadline);
    close(log_pipe[0]);
    return rc;
}
