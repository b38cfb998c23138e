#include "tests/bench/measure.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "proto/table.h"
#include "tests/bench/files.h"
#include "tests/bench/support.h"

struct contest {
    const struct job *job;
    char **paths;
    struct timing *timings;
    uint64_t *digests; /* of each round's bytes as the first way read them, or 0 before that */
};

static int64_t time_round(const struct contest *contest, const struct way *way,
                          const struct run *run, size_t round)
{
    size_t size = contest->job->bytes_per_round;
    memset(run->out, 0xEE, size);
    int64_t start = monotonic_ns();
    way->read_round(run, round);
    int64_t elapsed = monotonic_ns() - start;

    uint64_t digest = hash_bytes(run->out, size);
    if (!contest->digests[round])
        contest->digests[round] = digest;
    if (digest != contest->digests[round])
        errx(EXIT_FAILURE, "%s: %s read other bytes than %s", contest->job->name, way->label,
             contest->job->ways[0].label);
    return elapsed;
}

/* Returns microseconds per read. */
static double time_rounds(const struct contest *contest, const struct way *way,
                          const struct run *run, size_t n_rounds)
{
    int64_t elapsed = 0;
    for (size_t round = 0; round < n_rounds; round++)
        elapsed += time_round(contest, way, run, round);
    return (double)elapsed / MICROSECOND / (double)(n_rounds * contest->job->reads_per_round);
}

/* Neither side's clock includes starting up: H5open for one, h5c_connect for the other. */
static _Noreturn void become_reader(const struct contest *contest, const struct way *way,
                                    enum state state, const char *socket)
{
    const struct job *job = contest->job;
    struct run run = {.paths = contest->paths, .out = malloc(job->bytes_per_round)};
    if (!run.out)
        err(EXIT_FAILURE, "malloc");
    if (way->uses_daemon)
        must_h5c(h5c_connect(&run.client, &(h5c_options){.socket = socket}));
    else
        must_hdf5(H5open());
    if (way->prepare)
        way->prepare(&run);
    if (state == WARM)
        time_rounds(contest, way, &run, job->n_rounds);

    double time = time_rounds(contest, way, &run, state == WARM ? job->n_rounds : 1);
    double *best = &contest->timings[way - job->ways].best[state];
    if (*best == 0 || time < *best)
        *best = time;
    _exit(EXIT_SUCCESS);
}

static void run_reader(const struct contest *contest, const struct way *way, enum state state,
                       const char *socket)
{
    files_fill_page_cache(contest->paths);
    pid_t pid = child_start();
    if (pid == 0)
        become_reader(contest, way, state, socket);
    child_await(pid);
}

static void run_way(const struct contest *contest, const struct way *way)
{
    if (!way->uses_daemon) {
        run_reader(contest, way, WARM, NULL);
        return;
    }
    struct daemon daemon;
    daemon_start(&daemon);
    for (enum state state = COLD; state < N_STATES; state++)
        run_reader(contest, way, state, daemon.socket);
    daemon_stop(&daemon);
}

const struct timing *measure(const struct job *job, char **paths, unsigned repeats)
{
    struct contest contest = {
        .job = job,
        .paths = paths,
        .timings = must_share(job->n_ways * sizeof(struct timing)),
        .digests = must_share(job->n_rounds * sizeof(uint64_t)),
    };
    job->plan();
    for (unsigned repeat = 0; repeat < repeats; repeat++) {
        for (size_t i = 0; i < job->n_ways; i++)
            run_way(&contest, &job->ways[i]);
    }
    return contest.timings;
}
