/*
 * Reads datasets from the HDF5 files under a folder in random order, through h5cached and by
 * opening each file with libhdf5. Checks that the bytes are equal, and prints the times.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "survey.h"

/* h5cached caches nothing about a file until it has been left alone for two seconds. */
#define SETTLE_SECONDS 2.1
#define ROUNDS 3
#define REFUSALS_SHOWN 3

static h5c_client *client;
static char ours[MAX_SAMPLE_BYTES], theirs[MAX_SAMPLE_BYTES];

static bool read_with_h5cached(const struct sample *sample, void *buffer)
{
    h5c_request request = {
        .file = sample->file,
        .dataset = sample->dataset,
        .type = sample->type,
        .rank = sample->rank,
        .count = sample->rank ? sample->count : NULL,
        .buffer = buffer,
        .buffer_size = sample->size,
    };
    int status = h5c_read(client, &request);
    h5c_release(&request);
    return status == H5C_OK;
}

static double seconds(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return seconds(time);
}

static void shuffle(struct survey *survey)
{
    for (size_t n = survey->n_samples; n > 1; n--) {
        struct sample *chosen = &survey->samples[(size_t)random() % n], kept = *chosen;
        *chosen = survey->samples[n - 1];
        survey->samples[n - 1] = kept;
    }
}

static void let_files_settle(const struct survey *survey)
{
    for (size_t i = 0; i < survey->n_samples; i++) {
        if (now(CLOCK_REALTIME) - seconds(survey->samples[i].file_changed) < SETTLE_SECONDS) {
            usleep((useconds_t)(SETTLE_SECONDS * 1e6));
            return;
        }
    }
}

static bool has_changed(const struct sample *sample)
{
    struct stat status;
    return stat(sample->file, &status) != 0 ||
           status.st_ctim.tv_sec != sample->file_changed.tv_sec ||
           status.st_ctim.tv_nsec != sample->file_changed.tv_nsec;
}

struct check {
    size_t n_refused, n_changed, n_different;
};

/* Reads a sample both ways. False if it is to be left out. */
static bool check_sample(const struct sample *sample, struct check *check)
{
    /* Some datasets leave the buffer as it is where they were never written. */
    memset(ours, 0, sample->size);
    memset(theirs, 0, sample->size);
    if (!read_with_h5cached(sample, ours)) {
        if (check->n_refused++ < REFUSALS_SHOWN)
            printf("Left out: %s\n", h5c_last_error());
        return false;
    }
    bool equal = read_with_hdf5(sample, theirs) && memcmp(ours, theirs, sample->size) == 0;
    if (has_changed(sample)) {
        check->n_changed++;
        return false;
    }
    check->n_different += !equal;
    return true;
}

static struct check check_all(struct survey *survey)
{
    struct check check = {0};
    size_t n_kept = 0;
    for (size_t i = 0; i < survey->n_samples; i++) {
        struct sample sample = survey->samples[i];
        if (check_sample(&sample, &check)) {
            survey->samples[n_kept++] = sample;
        } else {
            free(sample.file);
            free(sample.dataset);
        }
    }
    survey->n_samples = n_kept;
    if (check.n_refused || check.n_changed)
        printf("Left out %zu datasets that h5cached refused, and %zu in files that changed.\n",
               check.n_refused, check.n_changed);
    return check;
}

typedef bool sample_reader(const struct sample *sample, void *buffer);

/* Returns the time for each read. */
static double time_pass(const struct survey *survey, sample_reader *read, size_t *n_failed)
{
    double start = now(CLOCK_MONOTONIC);
    for (size_t i = 0; i < survey->n_samples; i++)
        *n_failed += !read(&survey->samples[i], ours);
    return (now(CLOCK_MONOTONIC) - start) / (double)survey->n_samples;
}

static double best_time(const struct survey *survey, sample_reader *read)
{
    double best = 0;
    size_t n_failed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double elapsed = time_pass(survey, read, &n_failed);
        best = round == 0 || elapsed < best ? elapsed : best;
    }
    if (n_failed)
        printf("%zu reads failed while being timed, which skews the figures.\n", n_failed);
    return best;
}

static void print_time(const char *way, double time, double baseline)
{
    printf("%-30s %12.1f %9.1fx\n", way, time * 1e6, baseline / time);
}

static int compare(struct survey *survey)
{
    shuffle(survey);
    let_files_settle(survey);
    /* Both ways find the files in the page cache. What fails here is reported below. */
    time_pass(survey, read_with_hdf5, &(size_t){0});
    double first = time_pass(survey, read_with_h5cached, &(size_t){0});
    struct check check = check_all(survey);
    if (check.n_different || survey->n_samples == 0) {
        fprintf(stderr, "speedup: %zu datasets could be compared, and %zu differ\n",
                survey->n_samples, check.n_different);
        return 1;
    }
    printf("Both ways gave equal bytes for all %zu datasets.\n", survey->n_samples);

    double reopening = best_time(survey, read_with_hdf5);
    double warm = best_time(survey, read_with_h5cached);
    printf("\n%-30s %12s %10s\n", "", "us per read", "speed-up");
    print_time("libhdf5, reopening each file", reopening, reopening);
    print_time("h5cached, first pass", first, reopening);
    print_time("h5cached, later passes", warm, reopening);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: speedup FOLDER\n", stderr);
        return 2;
    }
    /* A reader's lock would make a writer fail, after it had truncated its file. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct survey *survey = survey_folder(argv[1]);
    if (!survey) {
        perror("speedup: cannot read the folder");
        return 1;
    }
    if (survey->n_samples == 0) {
        fputs("speedup: the folder has no readable HDF5 file with a dataset of numbers\n", stderr);
        return 1;
    }
    printf("Reading %zu datasets (%.1f MiB) from %s%zu files; skipped %zu other files.\n",
           survey->n_samples, (double)survey->n_bytes / (1 << 20),
           survey->is_partial ? "the first " : "", survey->n_files, survey->n_skipped_files);

    if (h5c_connect(&client, NULL) != H5C_OK) {
        fprintf(stderr, "speedup: %s\n", h5c_last_error());
        return 1;
    }
    int status = compare(survey);
    h5c_disconnect(client);
    return status;
}
