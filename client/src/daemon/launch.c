/* Starting a private daemon, with none of the program's descriptors or signals. It sheds the rest.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "client/src/base/lock.h"
#include "client/src/daemon/locate.h"

#define PROGRAM_NAME "h5cached"

static bool find_near(const char *neighbour, char program[PATH_MAX])
{
    static const char *const places[] = {".", "../bin", H5C_BINDIR_FROM_LIBDIR};
    char resolved[PATH_MAX];
    if (!realpath(neighbour, resolved))
        return false;
    const char *folder = dirname(resolved);
    for (size_t i = 0; i < LENGTH(places); i++)
        if (snprintf(program, PATH_MAX, "%s/%s/" PROGRAM_NAME, folder, places[i]) < PATH_MAX &&
            access(program, X_OK) == 0)
            return true;
    return false;
}

const char *find_daemon_program(const char *named, char program[PATH_MAX])
{
    if (named)
        return strchr(named, '/') && realpath(named, program) ? program : named;
    Dl_info library;
    bool is_shared = dladdr(&library_mutex, &library) && strstr(library.dli_fname, ".so");
    if (find_near(is_shared ? library.dli_fname : "/proc/self/exe", program))
        return program;
    static const char installed[] = H5C_INSTALLED_BINDIR "/" PROGRAM_NAME;
    return access(installed, X_OK) == 0 ? installed : PROGRAM_NAME;
}

static int arrange_files(posix_spawn_file_actions_t *actions, int complaints)
{
    int error = posix_spawn_file_actions_adddup2(actions, complaints, STDERR_FILENO);
    for (int fd = STDIN_FILENO; !error && fd <= STDOUT_FILENO; fd++)
        error = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    return error ? error : posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
}

/* Returns an errno. */
static int spawn(const char *program, const char *socket_path, int complaints, pid_t *child)
{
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

    char *arguments[] = {PROGRAM_NAME, "--private", "--socket", (char *)socket_path, NULL};
    int error = arrange_files(&actions, complaints);
    if (!error)
        error = posix_spawnp(child, program, &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* The pipe cannot tell when it is done: another thread's fork may have copied our end. */
static int await_start(pid_t child, int complaints, int64_t deadline)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) { /* -1 if the program reaped it for us */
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
    ssize_t size = read(complaints, said, sizeof said);
    while (size > 0 && said[size - 1] == '\n')
        size--;
    return FAIL(H5C_ERR_NO_DAEMON, "the private daemon did not start%s%.*s", size > 0 ? ": " : "",
                (int)MAX(size, 0), said);
}

int start_private_daemon(const char *program, const char *socket_path, int64_t deadline)
{
    char found[PATH_MAX];
    program = find_daemon_program(program, found);
    int complaints[2];
    if (pipe2(complaints, O_CLOEXEC | O_NONBLOCK))
        return fail_errno(errno, "cannot start a private daemon");
    pid_t child = 0;
    int error = spawn(program, socket_path, complaints[1], &child);
    close(complaints[1]);
    int rc = error ? FAIL(H5C_ERR_NO_DAEMON, "no daemon runs, and %s cannot be started: %s",
                          program, errno_text(error))
                   : await_start(child, complaints[0], deadline);
    close(complaints[0]);
    return rc;
}
