#include "tests/bench/reader.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "proto/util/table.h"
#include "tests/bench/files.h"
#include "tests/bench/support.h"

/* Quick jobs get several warm passes, of which the best counts. */
#define MOST_WARM_PASSES 5
#define ENOUGH_WARM_TIME (200 * MILLISECOND)

/* A round lasts from when the last reader is ready until the last is done. */
struct stopwatch {
    pthread_barrier_t barrier;
    _Atomic int64_t start, end;
};

struct reader {
    const struct contest *contest;
    struct stopwatch *stopwatch;
    struct figures *figures; /* NULL for all readers but one */
    struct run run;
};

static void check_round(const struct reader *reader, size_t round)
{
    const struct run *run = &reader->run;
    uint64_t digest = hash_bytes(run->out, reader->contest->plan.out_bytes);
    uint64_t *expected = &reader->contest->outcome->digests[round];
    if (!*expected && !run->way->uses_daemon)
        *expected = digest;
    if (digest != *expected)
        errx(EXIT_FAILURE, "%s: \"%s\" read other bytes than libhdf5 did first", run->job->name,
             run->way->label);
}

static int64_t time_round(const struct reader *reader, size_t round)
{
    const struct run *run = &reader->run;
    struct stopwatch *stopwatch = reader->stopwatch;
    memset(run->out, 0xEE, reader->contest->plan.out_bytes);
    if (run->job->drops_page_cache)
        files_drop_page_cache(reader->contest->paths);
    stopwatch->start = monotonic_ns();
    pthread_barrier_wait(&stopwatch->barrier);
    run->way->read_round(run, run->reads + round * run->job->reads_per_round);
    stopwatch->end = monotonic_ns();
    pthread_barrier_wait(&stopwatch->barrier);
    int64_t elapsed = stopwatch->end - stopwatch->start;
    pthread_barrier_wait(&stopwatch->barrier);
    check_round(reader, round);
    return elapsed;
}

static int64_t time_pass(const struct reader *reader, enum state state)
{
    const struct job *job = reader->run.job;
    size_t n_rounds = state == WARM ? job->n_rounds : 1;
    int64_t elapsed = 0;
    for (size_t round = 0; round < n_rounds; round++)
        elapsed += time_round(reader, round);
    size_t n_units = job->is_timed_per_read ? job->reads_per_round * job->n_readers : 1;
    double time = (double)elapsed / (double)(n_rounds * n_units);
    if (reader->figures && !job->skips[state]) {
        double *best = &reader->figures->time[state];
        *best = *best ? MIN(*best, time) : time;
    }
    return elapsed;
}

static void time_warm(const struct reader *reader)
{
    const struct run *run = &reader->run;
    for (size_t round = 1; !run->way->keeps_nothing && round < run->job->n_rounds; round++)
        time_round(reader, round);
    int64_t spent = 0;
    for (int pass = 0; pass < MOST_WARM_PASSES && spent < ENOUGH_WARM_TIME; pass++)
        spent += time_pass(reader, WARM);
}

/* Resident from the start, so that it counts neither as time nor as growth. */
static char *allocate_results(size_t size)
{
    char *out =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (out == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    return out;
}

/* Neither side's clock includes starting up: H5open for one, h5c_connect for the other. */
static _Noreturn void become_reader(struct reader *reader, enum state state)
{
    struct run *run = &reader->run;
    rlim_t n_descriptors = run->job->n_descriptors;
    if (n_descriptors && setrlimit(RLIMIT_NOFILE, &(struct rlimit){n_descriptors, n_descriptors}))
        err(EXIT_FAILURE, "setrlimit");
    run->out = allocate_results(reader->contest->plan.out_bytes);
    if (run->socket)
        must_h5c(h5c_connect(&run->client, &(h5c_options){.socket = run->socket}));
    else
        must_hdf5(H5open());
    uint64_t before = peak_memory(getpid());
    if (run->way->prepare)
        run->way->prepare(run);

    time_pass(reader, state);
    if (state == FRESH && !run->job->skips[WARM])
        time_warm(reader);

    uint64_t after = peak_memory(getpid()), growth = after - MIN(before, after);
    if (reader->figures)
        reader->figures->reader_growth = MAX(reader->figures->reader_growth, growth);
    if (run->way->finish)
        run->way->finish(run);
    _exit(EXIT_SUCCESS);
}

void run_readers(const struct contest *contest, size_t way, enum state state, const char *socket)
{
    const struct job *job = contest->job;
    struct reader reader = {
        .contest = contest,
        .stopwatch = must_share(sizeof(struct stopwatch)),
        .figures = &contest->outcome->ways[way],
        .run = {job, job->ways[way], contest->paths, contest->plan.reads, .socket = socket},
    };
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&reader.stopwatch->barrier, &shared, job->n_readers);
    for (unsigned i = 0; i < job->n_readers; i++) {
        if (child_start() == 0)
            become_reader(&reader, state);
        reader.figures = NULL;
    }
    /* In any order, since the others would wait for ever for one that has failed. */
    for (unsigned i = 0; i < job->n_readers; i++)
        child_await(-1);
}
