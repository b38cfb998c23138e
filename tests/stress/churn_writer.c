/*
 * The churn test's writers. At no moment would libhdf5 itself read a mix of versions: it either
 * holds its lock on the file, or the file is shorter than its superblock says. So a plain copy
 * always starts from an empty file.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "tests/stress/churn.h"

#define CHUNK_LENGTH 256 /* enough for the chunk cache to take it */
#define MEAN_PAUSE_MICROSECONDS 30000
/* Most changes go to each writer's first file, so that the others are quiet enough to be cached. */
#define CHANGES_PER_QUIET_FILE 10

static void dawdle(void)
{
    if (random_below(2))
        usleep(random_below(2000));
}

static hid_t create_dataset(hid_t file, enum storage storage, hsize_t length)
{
    hid_t creation = must_hdf5(H5Pcreate(H5P_DATASET_CREATE));
    if (storage != PLAIN)
        must_hdf5(H5Pset_chunk(creation, 1, &(hsize_t){CHUNK_LENGTH}));
    if (storage == DEFLATED)
        must_hdf5(H5Pset_deflate(creation, 1));
    if (storage == SERVED)
        must_hdf5(H5Pset_nbit(creation));
    hid_t space = must_hdf5(H5Screate_simple(1, &length, NULL));
    hid_t dataset = must_hdf5(H5Dcreate2(file, dataset_names[storage], H5T_NATIVE_UINT64, space,
                                         H5P_DEFAULT, creation, H5P_DEFAULT));
    H5Sclose(space);
    H5Pclose(creation);
    return dataset;
}

/* Closes the file. */
static void fill(hid_t file, bool is_new, const struct file_state *state, unsigned number)
{
    for (enum storage storage = 0; storage < N_STORAGES; storage++) {
        uint64_t values[MOST_LENGTH];
        for (uint64_t i = 0; i < state->length; i++)
            values[i] = element(state->newest, state->length, number, storage, i);
        hid_t dataset = is_new ? create_dataset(file, storage, state->length)
                               : must_hdf5(H5Dopen2(file, dataset_names[storage], H5P_DEFAULT));
        if (state->oldest > 0 && random_below(4) == 0) {
            must_hdf5(H5Fflush(file, H5F_SCOPE_LOCAL)); /* what is still to come reads as zeros */
            dawdle();
        }
        must_hdf5(H5Dwrite(dataset, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
        must_hdf5(H5Dclose(dataset));
    }
    must_hdf5(H5Fclose(file));
}

static void create(const char *path, struct file_state *state, unsigned number)
{
    state->length = random_below(2) ? MOST_LENGTH : LEAST_LENGTH + random_below(LEAST_LENGTH);
    hid_t access = must_hdf5(H5Pcreate(H5P_FILE_ACCESS));
    if (random_below(2))
        must_hdf5(H5Pset_libver_bounds(access, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST));
    fill(must_hdf5(H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)), true, state, number);
    H5Pclose(access);
}

static off_t size_of(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        err(EXIT_FAILURE, "%s", path);
    return status.st_size;
}

static void copy(const char *from, struct file_state *state)
{
    int in = open(from, O_RDONLY), out = open(state->path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    state->oldest = state->newest;
    ssize_t n;
    while ((n = sendfile(out, in, NULL, 1 + random_below(8 * KIB))) > 0)
        dawdle();
    if (n < 0 || close(in) || close(out))
        err(EXIT_FAILURE, "cannot copy to %s", state->path);
}

static void replace(enum change change, const char *draft, struct file_state *state)
{
    const char *path = state->path;
    if ((change == RENAME_OVER && rename(draft, path)) ||
        (change == DELETE_AND_COPY && unlink(path)) ||
        (change == TRUNCATE_AND_COPY && truncate(path, random_below((uint64_t)size_of(path)))))
        err(EXIT_FAILURE, "%s", path);
    if (change == DELETE_AND_COPY || change == TRUNCATE_AND_COPY) {
        state->oldest = state->newest;
        dawdle();
    }
    if (change != RENAME_OVER)
        copy(draft, state);
}

static void change_file(struct churn *churn, unsigned number, enum change change, const char *draft)
{
    struct file_state *state = &churn->files[number];
    state->changes++;
    state->newest++;
    churn->latest_changed = number;
    if (change == UPDATE)
        fill(must_hdf5(H5Fopen(state->path, H5F_ACC_RDWR, H5P_DEFAULT)), false, state, number);
    else
        create(change == RECREATE ? state->path : draft, state, number);
    if (change != UPDATE && change != RECREATE)
        replace(change, draft, state);
    state->oldest = state->newest;
    state->changes++;
}

void files_create(struct churn *churn)
{
    for (unsigned number = 0; number < churn->n_files; number++) {
        struct file_state *file = &churn->files[number];
        if (snprintf(file->path, PATH_BYTES, "%s/%u.h5", churn->write_in, number) >= PATH_BYTES ||
            snprintf(file->readers_path, PATH_BYTES, "%s/%u.h5", churn->read_in, number) >=
                PATH_BYTES)
            errx(EXIT_FAILURE, "the folder's name is too long");
        change_file(churn, number, RECREATE, NULL);
    }
}

void writer_run(struct churn *churn, unsigned number)
{
    struct writer_state *self = &churn->writers[number];
    char *draft = must_format("%s/draft%u", churn->write_in, number);
    for (; churn->phase == CHURNING; self->calls++) {
        unsigned own =
            random_below(CHANGES_PER_QUIET_FILE) ? 0 : random_below(churn->n_files / N_WRITERS);
        /* In bursts, so that versions follow each other within one tick of the file clock. */
        do {
            enum change change = random_below(N_CHANGES);
            change_file(churn, own * N_WRITERS + number, change, draft);
            self->changes[change]++;
        } while (random_below(3) == 0);
        usleep(random_below(2 * MEAN_PAUSE_MICROSECONDS));
    }
    free(draft);
}
