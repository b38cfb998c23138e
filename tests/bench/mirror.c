#include "tests/bench/mirror.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/bench/support.h"

static _Noreturn void become_mirror(const char *folder, const char *place, unsigned delay, int out)
{
    char *program = sibling_program("h5cmirror");
    /* A signal that it can catch, so that it unmounts even if the benchmark is killed. */
    if (!prctl(PR_SET_PDEATHSIG, SIGTERM) && dup2(out, STDOUT_FILENO) >= 0)
        execl(program, program, must_format("--delay=%u", delay), folder, place, NULL);
    warn("%s", program);
    _exit(EXIT_FAILURE);
}

bool mirror_start(struct mirror *mirror, const char *folder, unsigned delay_microseconds)
{
    int ready[2];
    mirror->place = must_format("/tmp/h5cbench-mirror-XXXXXX");
    if (!mkdtemp(mirror->place) || pipe2(ready, O_CLOEXEC))
        err(EXIT_FAILURE, "%s", mirror->place);
    mirror->pid = child_start();
    if (mirror->pid == 0)
        become_mirror(folder, mirror->place, delay_microseconds, ready[1]);
    close(ready[1]);
    char line[32];
    bool is_mounted = read(ready[0], line, sizeof line) > 0;
    close(ready[0]);
    if (!is_mounted)
        mirror_stop(mirror);
    return is_mounted;
}

void mirror_stop(struct mirror *mirror)
{
    kill(mirror->pid, SIGTERM);
    waitpid(mirror->pid, NULL, 0);
    rmdir(mirror->place);
    free(mirror->place);
}
