/* h5cbench: times h5cached beside libhdf5, and prints one Markdown table. */
#include <argp.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/bench/files.h"
#include "tests/bench/mirror.h"
#include "tests/bench/report.h"

#define MAX_REPEATS 1000
#define MAX_JOBS 64
#define REMOTE_DELAY_MICROSECONDS 200

static struct job jobs[MAX_JOBS];
static size_t n_jobs;

struct command {
    struct settings settings;
    bool cliffs, files_only, any_named, named[MAX_JOBS];
};

static void collect_jobs(void)
{
    const struct job *const lists[] = {file_jobs,  container_jobs, array_jobs, string_jobs,
                                       start_jobs, writer_jobs,    NULL};
    for (size_t i = 0; lists[i]; i++) {
        for (const struct job *listed = lists[i]; listed->name; listed++) {
            if (n_jobs == MAX_JOBS)
                errx(EXIT_FAILURE, "there are more than %d jobs", MAX_JOBS);
            struct job *job = &jobs[n_jobs++];
            *job = *listed;
            job->n_files = MAX(job->n_files, 1);
            job->n_rounds = MAX(job->n_rounds, 1);
            job->reads_per_round = MAX(job->reads_per_round, 1);
            job->n_readers = MAX(job->n_readers, 1);
        }
    }
}

static void name_job(struct argp_state *parser, const char *name)
{
    struct command *command = parser->input;
    for (size_t i = 0; i < n_jobs; i++) {
        if (strcmp(name, jobs[i].name) == 0) {
            command->any_named = command->named[i] = true;
            return;
        }
    }
    argp_error(parser, "there is no such job; --list shows them");
}

static error_t parse_option(int key, char *argument, struct argp_state *parser)
{
    struct command *command = parser->input;
    switch (key) {
    case 'f':
        command->settings.folder = argument;
        return 0;
    case 'r': {
        char *end;
        unsigned long repeats = strtoul(argument, &end, 10);
        if (*end || repeats < 1 || repeats > MAX_REPEATS)
            argp_error(parser, "--repeats takes a number from 1 to %d", MAX_REPEATS);
        command->settings.repeats = repeats;
        return 0;
    }
    case 'o':
        command->settings.ours_only = true;
        return 0;
    case 'c':
        command->cliffs = true;
        return 0;
    case 'w':
        command->files_only = true;
        return 0;
    case 'l':
        for (size_t i = 0; i < n_jobs; i++)
            printf("%-18s%s%s\n", jobs[i].name, jobs[i].is_cliff ? "(cliff) " : "",
                   jobs[i].summary);
        exit(EXIT_SUCCESS);
    case ARGP_KEY_ARG:
        name_job(parser, argument);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"folder", 'f', "PATH", 0, "Where the files are written and kept (h5cbench-files)", 0},
    {"repeats", 'r', "N", 0, "Report the best of N runs (3)", 0},
    {"ours", 'o', NULL, 0, "For tuning: reuse libhdf5's figures from an earlier run", 0},
    {"cliffs", 'c', NULL, 0, "Run the jobs that look for cliffs, instead of the usual ones", 0},
    {"write-files", 'w', NULL, 0, "Only write the jobs' files", 0},
    {"list", 'l', NULL, 0, "List the jobs", 0},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "[JOB...]",
    .doc = "Times h5cached beside libhdf5, on the usual jobs or on those named.\v"
           "The table goes to standard output, progress to standard error, and the last daemon's "
           "log to daemon.log in the folder. A job that fails sets the exit status; a missed "
           "target does not.",
};

/* libhdf5 cannot hold thousands of files under the usual soft limit. Both sides get the same. */
static uintmax_t raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit))
        err(EXIT_FAILURE, "getrlimit");
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit))
        err(EXIT_FAILURE, "setrlimit");
    return limit.rlim_cur;
}

static bool run_job(const struct job *job, const struct settings *settings, struct summary *summary)
{
    fprintf(stderr, "%s: %s\n", job->name, job->summary);
    int64_t start = monotonic_ns();
    const struct outcome *outcome = measure(job, settings);
    if (!outcome) {
        warnx("%s failed", job->name);
        return false;
    }
    report_progress(job, outcome);
    fprintf(stderr, "  took %.1f s\n", (double)(monotonic_ns() - start) / SECOND);
    summary_add(summary, job, outcome);
    return true;
}

static bool run_remote_job(const struct job *job, struct settings settings, struct summary *summary)
{
    struct mirror mirror;
    files_obtain(job, settings.folder);
    if (!mirror_start(&mirror, settings.folder, REMOTE_DELAY_MICROSECONDS)) {
        warnx("%s is skipped: FUSE cannot be mounted here", job->name);
        return true;
    }
    settings.mirror = mirror.place;
    bool ran = run_job(job, &settings, summary);
    mirror_stop(&mirror);
    return ran;
}

static void print_method(const struct settings *settings, uintmax_t n_descriptors)
{
    printf("HDF5 %d.%d.%d, %ld cores, up to %ju descriptors, best of %u (libhdf5 gets one turn of "
           "two passes where a turn takes over 3 s).\n"
           "Ratios are of speed: above 1 is faster. \"Default\" is libhdf5's better pass; for cold "
           "and fresh rows, its tuned ways count with their first. Memory is peak growth.\n",
           H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, sysconf(_SC_NPROCESSORS_ONLN),
           n_descriptors, settings->repeats);
    if (settings->ours_only)
        puts("libhdf5's figures may be from an earlier run, so these ratios are only a guide.");
}

int main(int argc, char **argv)
{
    collect_jobs();
    struct command command = {.settings = {.folder = "h5cbench-files", .repeats = 3}};
    argp_parse(&argp, argc, argv, 0, NULL, &command);
    uintmax_t n_descriptors = raise_descriptor_limit();
    static struct summary summary;
    bool all_ran = true;
    for (size_t i = 0; i < n_jobs; i++) {
        if (command.any_named ? !command.named[i] : jobs[i].is_cliff != command.cliffs)
            continue;
        if (command.files_only)
            files_obtain(&jobs[i], command.settings.folder);
        else if (jobs[i].is_remote)
            all_ran &= run_remote_job(&jobs[i], command.settings, &summary);
        else
            all_ran &= run_job(&jobs[i], &command.settings, &summary);
    }
    if (summary.n_rows > 0) {
        print_method(&command.settings, n_descriptors);
        report_summary(&summary);
    }
    return all_ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
