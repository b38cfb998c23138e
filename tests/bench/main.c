/* h5cbench: times h5cached beside libhdf5, and prints a Markdown table for each job. */
#include <argp.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/bench/files.h"
#include "tests/bench/measure.h"

#define MAX_REPEATS 1000

static const struct job *const jobs[] = {
    &job_many,
};
enum {
    N_JOBS = LENGTH(jobs) /* NOLINT(bugprone-sizeof-expression) */
};

struct settings {
    const char *folder;
    unsigned repeats;
    bool any_chosen, chosen[N_JOBS];
};

static void choose_job(struct argp_state *parser, const char *name)
{
    struct settings *settings = parser->input;
    for (size_t i = 0; i < N_JOBS; i++) {
        if (strcmp(name, jobs[i]->name) == 0) {
            settings->any_chosen = settings->chosen[i] = true;
            return;
        }
    }
    argp_error(parser, "there is no such job; --list shows them");
}

static error_t parse_option(int key, char *argument, struct argp_state *parser)
{
    struct settings *settings = parser->input;
    switch (key) {
    case 'f':
        settings->folder = argument;
        return 0;
    case 'r': {
        char *end;
        unsigned long repeats = strtoul(argument, &end, 10);
        if (*end || repeats < 1 || repeats > MAX_REPEATS)
            argp_error(parser, "--repeats takes a number from 1 to %d", MAX_REPEATS);
        settings->repeats = repeats;
        return 0;
    }
    case 'l':
        for (size_t i = 0; i < N_JOBS; i++)
            printf("%-10s%s\n", jobs[i]->name, jobs[i]->summary);
        exit(EXIT_SUCCESS);
    case ARGP_KEY_ARG:
        choose_job(parser, argument);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option options[] = {
    {"folder", 'f', "PATH", 0, "Where the files are written and kept (h5cbench-files)", 0},
    {"repeats", 'r', "N", 0, "Report the best of N runs (3)", 0},
    {"list", 'l', NULL, 0, "List the jobs", 0},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "[JOB...]",
    .doc = "Times h5cached beside libhdf5, on every job or on those named.",
};

static void print_heading(const struct job *job)
{
    printf("\n### %s: %s\n\n| Way | State | µs per read |", job->name, job->summary);
    for (size_t i = 0; i < job->n_ways; i++) {
        if (!job->ways[i].uses_daemon)
            printf(" Against %s |", job->ways[i].label);
    }
    printf("\n|---|---|--:|");
    for (size_t i = 0; i < job->n_ways; i++) {
        if (!job->ways[i].uses_daemon)
            printf("--:|");
    }
    printf("\n");
}

static void print_row(const struct job *job, const struct timing *timings, size_t way, int state)
{
    static const char *const state_names[N_STATES] = {"cold", "fresh", "warm"};
    double time = timings[way].best[state];
    printf("| %s | %s | %.1f |", job->ways[way].label, state_names[state], time);
    for (size_t i = 0; i < job->n_ways; i++) {
        if (!job->ways[i].uses_daemon)
            printf(" %.2f× |", timings[i].best[WARM] / time);
    }
    printf("\n");
}

static void run_job(const struct job *job, const struct settings *settings)
{
    char **paths = files_new(job, settings->folder);
    const struct timing *timings = measure(job, paths, settings->repeats);
    files_free(paths);
    print_heading(job);
    for (size_t way = 0; way < job->n_ways; way++) {
        for (int state = WARM; state >= COLD; state--) {
            if (timings[way].best[state] > 0)
                print_row(job, timings, way, state);
        }
    }
}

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

int main(int argc, char **argv)
{
    struct settings settings = {.folder = "h5cbench-files", .repeats = 3};
    argp_parse(&argp, argc, argv, 0, NULL, &settings);
    printf("HDF5 %d.%d.%d, %ld cores, up to %ju descriptors, page cache filled, best of %u.\n"
           "Ratios are of speed: above 1 is faster.\n",
           H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, sysconf(_SC_NPROCESSORS_ONLN),
           raise_descriptor_limit(), settings.repeats);
    for (size_t i = 0; i < N_JOBS; i++) {
        if (settings.chosen[i] || !settings.any_chosen)
            run_job(jobs[i], &settings);
    }
    return EXIT_SUCCESS;
}
