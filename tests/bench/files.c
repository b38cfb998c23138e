#include "tests/bench/files.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/model/stamp.h"
#include "tests/bench/support.h"

#define SLAB_BYTES (8 * MIB)

void fill_with_noise(void *values, size_t size)
{
    uint64_t state = (uint64_t)lrand48() << 32 | 1;
    for (size_t done = 0; done < size; done += sizeof state) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        memcpy((char *)values + done, &state, MIN(sizeof state, size - done));
    }
}

void write_dataset(hid_t group, const char *name, h5c_type type, int rank, const hsize_t *shape,
                   hid_t creation, filler *fill)
{
    hid_t element = hdf5_type(type), space = must_hdf5(H5Screate_simple(rank, shape, NULL));
    hid_t dataset =
        must_hdf5(H5Dcreate2(group, name, element, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    size_t row_bytes = H5Tget_size(element) * H5Sget_simple_extent_npoints(space) / shape[0];
    hsize_t most_rows = MIN(MAX(SLAB_BYTES / row_bytes, 1), shape[0]);
    if (creation != H5P_DEFAULT)
        most_rows = MIN(most_rows, CHUNKS_PER_CALL);
    char *values = must_allocate(most_rows, row_bytes);
    hsize_t start[MAX_AXES] = {0}, count[MAX_AXES];
    memcpy(count, shape, rank * sizeof *count);
    for (; start[0] < shape[0]; start[0] += most_rows) {
        count[0] = MIN(most_rows, shape[0] - start[0]);
        fill(values, count[0] * row_bytes);
        hid_t memory = must_hdf5(H5Screate_simple(rank, count, NULL));
        must_hdf5(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL));
        must_hdf5(H5Dwrite(dataset, element, memory, space, H5P_DEFAULT, values));
        H5Sclose(memory);
    }
    free(values);
    must_hdf5(H5Dclose(dataset));
    H5Sclose(space);
}

void write_noise(hid_t group, const char *name, h5c_type type, int rank, const hsize_t *shape,
                 hid_t creation)
{
    write_dataset(group, name, type, rank, shape, creation, fill_with_noise);
}

/* Under another name at first, so that an interrupted run leaves no partial file to be reused. */
static void write_file(const struct job *job, const char *path, size_t number)
{
    char *draft = must_format("%s.draft", path);
    hid_t file = must_hdf5(H5Fcreate(draft, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    srand48((long)number);
    job->files->write(file, number);
    must_hdf5(H5Fclose(file));
    if (rename(draft, path))
        err(EXIT_FAILURE, "%s", path);
    free(draft);
}

static int must_open(const char *path)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        err(EXIT_FAILURE, "%s", path);
    return fd;
}

/* In a child, so that the runs inherit no state of libhdf5's. */
static void write_missing(const struct job *job, const char *folder, char **paths)
{
    pid_t pid = child_start();
    if (pid == 0) {
        bool wrote = false;
        for (size_t i = 0; paths[i]; i++) {
            if (access(paths[i], F_OK)) {
                write_file(job, paths[i], i);
                wrote = true;
            }
        }
        /* Write-back would disturb the timing, and dirty pages cannot be dropped. */
        if (wrote && syncfs(must_open(folder)))
            err(EXIT_FAILURE, "%s", folder);
        _exit(EXIT_SUCCESS);
    }
    child_await(pid);
}

void await_settled(const char *path)
{
    struct file_status status;
    errno = -stat_path(path, STAT_FRESH, &status);
    if (errno)
        err(EXIT_FAILURE, "%s", path);
    while (stamp_apparent_age(&status.stamp) < STAMP_SETTLE_TIME)
        usleep(100 * MILLISECOND / MICROSECOND);
}

char **files_obtain(const struct job *job, const char *folder)
{
    if (mkdir(folder, 0777) && errno != EEXIST)
        err(EXIT_FAILURE, "%s", folder);
    char **paths = must_allocate(job->n_files + 1, sizeof *paths);
    for (size_t i = 0; i < job->n_files; i++)
        paths[i] = must_format("%s/%s-%05zu.h5", folder, job->files->name, i);
    write_missing(job, folder, paths);
    for (size_t i = 0; paths[i]; i++)
        await_settled(paths[i]);
    return paths;
}

void files_fill_page_cache(char **paths)
{
    static char block[256 * KIB];
    for (size_t i = 0; paths[i]; i++) {
        int fd = must_open(paths[i]);
        while (read(fd, block, sizeof block) > 0)
            continue;
        close(fd);
    }
}

void files_drop_page_cache(char **paths)
{
    for (size_t i = 0; paths[i]; i++) {
        int fd = must_open(paths[i]);
        errno = posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        if (errno)
            err(EXIT_FAILURE, "%s", paths[i]);
        close(fd);
    }
}
