#include "tests/bench/measure.h"

#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/util/table.h"
#include "tests/bench/daemon.h"
#include "tests/bench/files.h"
#include "tests/bench/reader.h"
#include "tests/bench/support.h"

/* A way of libhdf5's that takes longer, set-up included, gets one turn. */
#define SLOW_TURN_TIME (3 * SECOND)

/* The daemon and the readers inherit this. */
static void keep_processors(unsigned n)
{
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set))
        err(EXIT_FAILURE, "sched_getaffinity");
    for (int cpu = CPU_SETSIZE - 1; (unsigned)CPU_COUNT(&set) > n; cpu--)
        CPU_CLR(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set))
        err(EXIT_FAILURE, "sched_setaffinity");
}

static void take_turn(const struct contest *contest, size_t way, const char *log_path)
{
    const struct job *job = contest->job;
    if (!job->drops_page_cache)
        files_fill_page_cache(contest->paths);
    if (!job->ways[way]->uses_daemon) {
        run_readers(contest, way, FRESH, NULL);
        return;
    }
    struct daemon daemon;
    daemon_start(&daemon, job->daemon_option, log_path);
    uint64_t before = daemon_peak_memory(&daemon);
    if (!job->skips[COLD])
        run_readers(contest, way, COLD, daemon.socket);
    if (!job->ways[way]->is_only_cold)
        run_readers(contest, way, FRESH, daemon.socket);
    uint64_t after = daemon_peak_memory(&daemon);
    struct figures *figures = &contest->outcome->ways[way];
    figures->daemon_growth = MAX(figures->daemon_growth, after - MIN(before, after));
    if (!job->skips[COLD] && !job->ways[way]->is_only_cold) {
        daemon_restart(&daemon);
        run_readers(contest, way, RESTART, daemon.socket);
    }
    daemon_stop(&daemon);
}

/* Named after what it depends on, so that a changed job does not find an old one. */
static char *reference_path(const struct contest *contest, const char *folder)
{
    const struct job *job = contest->job;
    uint64_t traits[3 + MAX_WAYS] = {contest->plan.out_bytes, job->n_rounds, job->reads_per_round};
    for (size_t i = 0; i < MAX_WAYS && job->ways[i]; i++)
        traits[3 + i] = hash_bytes(job->ways[i]->label, strlen(job->ways[i]->label));
    return must_format("%s/%s-%08x.reference", folder, job->name,
                       (unsigned)hash_bytes(traits, sizeof traits));
}

static bool load_reference(const struct contest *contest, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    struct outcome saved;
    bool whole = fread(&saved, sizeof saved, 1, file) == 1;
    fclose(file);
    if (!whole)
        return false;
    memcpy(contest->outcome->digests, saved.digests, sizeof saved.digests);
    for (size_t i = 0; i < MAX_WAYS && contest->job->ways[i]; i++)
        if (!contest->job->ways[i]->uses_daemon)
            contest->outcome->ways[i] = saved.ways[i];
    return true;
}

static void save_reference(const struct outcome *outcome, const char *path)
{
    FILE *file = fopen(path, "w");
    if (!file || fwrite(outcome, sizeof *outcome, 1, file) != 1 || fclose(file))
        err(EXIT_FAILURE, "%s", path);
}

static _Noreturn void become_judge(const struct job *job, const struct settings *settings,
                                   struct outcome *outcome)
{
    struct contest contest = {job, files_obtain(job, settings->folder), plan_draw(job), outcome};
    for (char **path = contest.paths; job->is_remote && *path; path++)
        *path = must_format("%s%s", settings->mirror, strrchr(*path, '/'));
    if (job->n_processors)
        keep_processors(job->n_processors);
    char *log_path = must_format("%s/daemon.log", settings->folder);
    char *reference = reference_path(&contest, settings->folder);
    bool has_reference = settings->ours_only && load_reference(&contest, reference);
    bool is_done[MAX_WAYS] = {0};
    for (unsigned repeat = 0; repeat < settings->repeats; repeat++) {
        for (size_t i = 0; i < MAX_WAYS && job->ways[i]; i++) {
            if (!job->ways[i]->uses_daemon && (has_reference || is_done[i]))
                continue;
            int64_t start = monotonic_ns();
            take_turn(&contest, i, log_path);
            is_done[i] = settings->ours_only || monotonic_ns() - start > SLOW_TURN_TIME;
        }
    }
    if (!has_reference)
        save_reference(outcome, reference);
    _exit(EXIT_SUCCESS);
}

const struct outcome *measure(const struct job *job, const struct settings *settings)
{
    struct outcome *outcome = must_share(sizeof *outcome);
    pid_t pid = child_start();
    if (pid == 0)
        become_judge(job, settings, outcome);
    return child_succeeds(pid) ? outcome : NULL;
}
