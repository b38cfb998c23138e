/* A new process reads one dataset, writes it to a pipe, and exits. */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>

#include "tests/bench/job_files.h"
#include "tests/bench/support.h"

#define N_PROCESSES 20

static char *program;
static int pipe_ends[2];
static posix_spawn_file_actions_t actions;

static void prepare(const struct run *run)
{
    program = sibling_program(run->socket ? "h5cbench-start-h5c" : "h5cbench-start-hdf5");
    if (pipe(pipe_ends) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDOUT_FILENO) ||
        (run->socket && setenv("H5C_SOCKET", run->socket, true)))
        err(EXIT_FAILURE, "preparing to start %s", program);
}

static void start_each(const struct run *run, const struct read *reads)
{
    for (const struct read *each = reads; each < reads + N_PROCESSES; each++) {
        char *arguments[] = {program, run->paths[each->file], (char *)each->dataset, NULL};
        pid_t pid;
        errno = posix_spawn(&pid, program, &actions, NULL, arguments, environ);
        if (errno)
            err(EXIT_FAILURE, "%s", program);
        child_await(pid);
        if (read(pipe_ends[0], run->out + each->offset, each->size) != (ssize_t)each->size)
            errx(EXIT_FAILURE, "%s wrote too little", program);
    }
}

static const struct way theirs = {"a new process", .prepare = prepare, .read_round = start_each};
static const struct way ours = {"h5c_read", .uses_daemon = true, .prepare = prepare,
                                .read_round = start_each};

const struct job start_jobs[] = {
    {"start", "a new process reads one dataset and exits", .files = &small_files,
     .n_files = N_PROCESSES, .reads_per_round = N_PROCESSES, .draw = draw_from_small_files,
     .ways = {&theirs, &ours}, .is_timed_per_read = true, .skips[WARM] = true,
     .targets = {{&ours, FRESH, 5, NULL}}},
    {0},
};
