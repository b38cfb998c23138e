/* The churn test's supervisor: it starts everybody, kills, and watches for hangs. */
#include <argp.h>
#include <err.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "proto/model/stamp.h"
#include "tests/stress/churn.h"

#define POLL_MICROSECONDS 10000
#define LEAST_KILL_INTERVAL (40 * MILLISECOND)
#define REST_TIME (10 * SECOND)
/* Only in the first half, so that the last daemon lives long enough to show a leak. */
#define KILLS_PER_DAEMON 5
#define MOST_COUNT 1000000000000

struct child {
    pid_t pid; /* 0 once it has ended */
    const char *role;
    const _Atomic uint64_t *calls;
    uint64_t calls_seen;
    int64_t seen_at;
};

static uint64_t wanted_reads = 10000000, wanted_kills = 1000, wanted_changes;
static uint64_t worker_kills, daemon_kills, reader_kills;
static struct churn *churn;
static struct child readers[MOST_READERS], writers[N_WRITERS];
static pid_t daemon_pid;

static uint64_t parse_count(const char *text, uint64_t least, uint64_t most,
                            struct argp_state *state)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= (double)least && number <= (double)most))
        argp_error(state, "'%s' is not a count from %" PRIu64 " to %" PRIu64, text, least, most);
    return (uint64_t)number;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    switch (key) {
    case 'r':
        wanted_reads = parse_count(text, 0, MOST_COUNT, state);
        return 0;
    case 'k':
        wanted_kills = parse_count(text, 0, MOST_COUNT, state);
        return 0;
    case 'c':
        wanted_changes = parse_count(text, 0, MOST_COUNT, state);
        return 0;
    case 'n':
        churn->n_readers = parse_count(text, 1, MOST_READERS, state);
        return 0;
    case 'f':
        churn->n_files = parse_count(text, N_WRITERS, MOST_FILES, state);
        return 0;
    case 's':
        churn->seed = parse_count(text, 0, MOST_COUNT, state);
        return 0;
    case 'W':
    case 'R':
        *(key == 'W' ? &churn->write_in : &churn->read_in) = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void parse_options(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"reads", 'r', "N", 0, "Go on until so many reads have succeeded (default: 10000000)", 0},
        {"kills", 'k', "N", 0,
         "And until so many readers, and workers or daemons, are dead (default: 1000)", 0},
        {"changes", 'c', "N", 0, "And until files have changed so many times (default: 0)", 0},
        {"readers", 'n', "N", 0, "How many processes read (default and most: 16)", 0},
        {"files", 'f', "N", 0, "How many files there are (default and most: 256)", 0},
        {"seed", 's', "N", 0, "For every random choice (default: 0)", 0},
        {"write-in", 'W', "FOLDER", 0, "Make the files there, and leave them", 0},
        {"read-in", 'R', "FOLDER", 0, "The same folder, by another mount, for the readers", 0},
        {0}};
    struct argp argp = {.options = options,
                        .parser = parse_option,
                        .doc =
                            "Check reads while files change, and readers and daemons are killed."};
    churn->n_readers = MOST_READERS;
    churn->n_files = MOST_FILES;
    argp_parse(&argp, argc, argv, 0, NULL, NULL);
}

static struct child start(const char *role, void (*run)(struct churn *, unsigned), unsigned number,
                          const _Atomic uint64_t *calls)
{
    static unsigned n_started;
    n_started++;
    pid_t pid = child_start();
    if (pid == 0) {
        random_start(churn->seed, n_started);
        run(churn, number);
        exit(EXIT_SUCCESS);
    }
    return (struct child){pid, role, calls, 0, monotonic_ns()};
}

/* Returns how many still run. A writer that is refused a lock exits with a failure. */
static size_t watch(struct child *children, size_t n_children)
{
    size_t n_running = 0;
    for (struct child *child = children; child < children + n_children; child++) {
        int status = 0;
        if (child->pid && waitpid(child->pid, &status, WNOHANG) > 0)
            child->pid = 0;
        if (status)
            errx(EXIT_FAILURE, "a %s failed (status %#x); see %s", child->role, status,
                 churn->folder);
        if (*child->calls != child->calls_seen)
            child->seen_at = monotonic_ns();
        child->calls_seen = *child->calls;
        if (child->pid && monotonic_ns() - child->seen_at > HANG_TIME)
            errx(EXIT_FAILURE, "a %s hangs; see %s", child->role, churn->folder);
        n_running += child->pid != 0;
    }
    usleep(POLL_MICROSECONDS);
    return n_running;
}

/* Half of the readers are spared, so that they live long enough to show a leak. */
static void replace_reader(void)
{
    if (churn->n_readers < 2)
        return;
    unsigned number = 1 + 2 * random_below(churn->n_readers / 2);
    int status;
    pid_t pid = readers[number].pid;
    if (!pid || kill(pid, SIGKILL) || waitpid(pid, &status, 0) < 0 || status != SIGKILL)
        errx(EXIT_FAILURE, "a reader had ended by itself; see %s", churn->folder);
    readers[number] = start("reader", reader_run, number, &churn->readers[number].calls);
    reader_kills++;
}

static void kill_one(void)
{
    uint64_t n_kills = worker_kills + daemon_kills;
    if (n_kills >= wanted_kills / 2 || n_kills % KILLS_PER_DAEMON != KILLS_PER_DAEMON - 1) {
        worker_kills += daemon_kill_worker(daemon_pid);
        return;
    }
    int status;
    churn->outages++;
    kill(daemon_pid, SIGKILL);
    if (waitpid(daemon_pid, &status, 0) < 0 || status != SIGKILL)
        errx(EXIT_FAILURE, "the daemon had ended by itself; see %s/log", churn->folder);
    daemon_pid = daemon_launch(churn);
    churn->outages++;
    daemon_kills++;
}

static uint64_t count_changes(void)
{
    uint64_t n = 0;
    for (size_t i = 0; i < N_WRITERS; i++)
        for (enum change change = 0; change < N_CHANGES; change++)
            n += churn->writers[i].changes[change];
    return n;
}

/* The kills are spread evenly over the reads or the changes, whichever take longer. */
static void run_churn(void)
{
    for (int64_t killed_at = 0;;) {
        uint64_t n_reads = 0, n_changes = count_changes(), n_kills = worker_kills + daemon_kills;
        for (size_t i = 0; i < churn->n_readers; i++)
            n_reads += churn->readers[i].reads;
        if (n_reads >= wanted_reads && n_changes >= wanted_changes && n_kills >= wanted_kills)
            return;
        if (n_kills < wanted_kills && n_kills * wanted_reads <= n_reads * wanted_kills &&
            n_kills * wanted_changes <= n_changes * wanted_kills &&
            monotonic_ns() - killed_at > LEAST_KILL_INTERVAL) {
            kill_one();
            if (reader_kills < worker_kills + daemon_kills)
                replace_reader();
            killed_at = monotonic_ns();
        }
        watch(readers, churn->n_readers);
        watch(writers, N_WRITERS);
    }
}

static struct usage await_rest(uint64_t descriptors)
{
    int64_t deadline = monotonic_ns() + REST_TIME;
    struct usage usage;
    while ((usage = daemon_usage(daemon_pid)).descriptors != descriptors &&
           monotonic_ns() < deadline)
        usleep(POLL_MICROSECONDS);
    return usage;
}

/* Returns the daemon's descriptors before the first read, and its memory with every file open. */
static struct usage warm_up(void)
{
    daemon_pid = daemon_launch(churn);
    files_create(churn);
    usleep(STAMP_SETTLE_TIME / MICROSECOND);
    struct usage baseline = daemon_usage(daemon_pid);
    for (unsigned i = 0; i < churn->n_readers; i++)
        readers[i] = start("reader", reader_run, i, &churn->readers[i].calls);
    while (churn->n_warm < churn->n_readers)
        watch(readers, churn->n_readers);
    baseline.bytes = daemon_usage(daemon_pid).bytes;
    return baseline;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(int argc, char **argv)
{
    static char folder[] = "/tmp/h5cchurn-XXXXXX";
    churn = must_share(sizeof *churn);
    parse_options(argc, argv);
    unsetenv("HDF5_USE_FILE_LOCKING");
    if (!mkdtemp(folder))
        err(EXIT_FAILURE, "%s", folder);
    churn->folder = folder;
    churn->write_in = churn->write_in ? churn->write_in : folder;
    churn->read_in = churn->read_in ? churn->read_in : churn->write_in;
    snprintf(churn->socket, PATH_BYTES, "%s/socket", folder);
    random_start(churn->seed, 0);

    int64_t started_at = monotonic_ns();
    struct usage before = warm_up();
    churn->phase = CHURNING;
    for (unsigned i = 0; i < N_WRITERS; i++)
        writers[i] = start("writer", writer_run, i, &churn->writers[i].calls);
    run_churn();
    churn->phase = ENDING;
    while (watch(readers, churn->n_readers) + watch(writers, N_WRITERS) > 0)
        continue;
    struct usage after = await_rest(before.descriptors);
    uint64_t chunk_hits = daemon_figure(churn, "chunk_hits");
    uint64_t chunk_evictions = daemon_figure(churn, "chunk_evictions");
    kill(daemon_pid, SIGTERM);
    child_await(daemon_pid);

    report_count((uint64_t)((monotonic_ns() - started_at) / SECOND), "seconds", "");
    report_count(worker_kills, "workers killed", "");
    report_count(daemon_kills, "daemons killed", "");
    report_count(reader_kills, "readers killed", "");
    report_count(chunk_hits, "hits in the chunk cache", ", under the last daemon");
    report_count(chunk_evictions, "evictions from it", "");
    if (!report(churn, before, after) || chunk_hits == 0)
        errx(EXIT_FAILURE, "FAILED; see %s", folder);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) ? EXIT_FAILURE : EXIT_SUCCESS;
}
