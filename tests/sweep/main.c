/*
 * Fails the first call of a kind, then the second, until a run finishes untouched; and so for each
 * kind of call, each of its errors and each step. Memory also runs out for good, from each
 * allocation on. test_sweep.py prepares the files and the daemon.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sweep/trial.h"

#define MOST_ERRORS 6
#define CALL_ROW(name, failure, ...) {#name, {__VA_ARGS__}},

static const struct {
    const char *name;
    int errors[MOST_ERRORS];
} calls[] = {ALL_CALLS(CALL_ROW)};

static const char *const phase_names[] = {"call", "second call", "connect", "start", "disconnect"};

static long one_in;
static size_t n_faults[N_CALLS], n_errors, n_failures;

static bool try(struct trial *trial)
{
    if (trial_run(trial))
        return true;
    const struct fault *fault = &trial->fault;
    n_failures++;
    fprintf(stderr, "FAILED: %s of %s", phase_names[trial->phase], trial->step->name);
    if (fault->call < N_CALLS)
        fprintf(stderr, ", with \"%s\" from %s number %zu%s", strerror(fault->error),
                calls[fault->call].name, fault->nth, fault->lasting ? " and on" : "");
    fputc('\n', stderr);
    return false;
}

/* A sample cannot wait for the run that finishes untouched, so it trusts the count. */
static void sweep_fault(struct trial trial, size_t count)
{
    for (trial.fault.nth = 1; one_in == 1 || trial.fault.nth <= count; trial.fault.nth++) {
        if (lrand48() % one_in)
            continue;
        trial.struck = false;
        bool passed = try(&trial);
        n_faults[trial.fault.call] += trial.struck;
        n_errors += passed && trial.status != H5C_OK && trial.status != trial.step->expected;
        if (!trial.struck && trial.fault.nth > count)
            return;
    }
}

static void sweep(const char *socket, const struct step *step, enum phase phase)
{
    struct trial trial = {socket, step, phase, .fault = {.call = N_CALLS}};
    /* The first run teaches the daemon, which changes what the library has to do. */
    for (int i = 0; i < 2; i++)
        if (!try(&trial))
            return;
    for (enum call call = 0; call < N_CALLS; call++) {
        for (const int *error = calls[call].errors; trial.counts[call] > 0 && *error; error++) {
            trial.fault = (struct fault){call, *error, 0, false};
            sweep_fault(trial, trial.counts[call]);
            trial.fault.lasting = true;
            if (*error == ENOMEM || *error == EMFILE)
                sweep_fault(trial, trial.counts[call]);
        }
    }
}

static void report(void)
{
    size_t total = 0;
    for (enum call call = 0; call < N_CALLS; call++) {
        total += n_faults[call];
        printf("%s %zu%s", calls[call].name, n_faults[call], call + 1 < N_CALLS ? ", " : "\n");
    }
    printf("%zu faults in %zu steps: %zu named errors, %zu failures\n", total, n_steps, n_errors,
           n_failures);
}

int main(int argc, char **argv)
{
    if (argc < 5 || (one_in = strtol(argv[3], NULL, 10)) < 1)
        errx(EXIT_FAILURE, "usage: h5csweep FOLDER SOCKET ONE_IN SEED [STEP]");
    faults_confine(argv[1]);
    srand48(strtol(argv[4], NULL, 10));
    for (const struct step *step = steps; step < steps + n_steps; step++) {
        if (argc > 5 && strcmp(argv[5], step->name) != 0)
            continue;
        sweep(argv[2], step, PHASE_CALL);
        sweep(argv[2], step, PHASE_CALL_AGAIN);
        sweep(argv[2], step, PHASE_DISCONNECT);
        if (step == steps) {
            sweep(argv[2], step, PHASE_CONNECT);
            sweep(argv[2], step, PHASE_START);
        }
    }
    report();
    return n_failures > 0;
}
