#include "tests/bench/files.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/stamp.h"
#include "tests/bench/support.h"

/* Under another name at first, so that an interrupted run leaves no partial file to be reused. */
static void write_file(const struct job *job, const char *path, size_t number)
{
    char *draft = must_format("%s.draft", path);
    hid_t file = must_hdf5(H5Fcreate(draft, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    job->write_file(file, number);
    must_hdf5(H5Fclose(file));
    if (rename(draft, path))
        err(EXIT_FAILURE, "%s", path);
    free(draft);
}

/* In a child, so that the runs inherit no state of libhdf5's. */
static void write_missing(const struct job *job, char **paths)
{
    pid_t pid = child_start();
    if (pid == 0) {
        for (size_t i = 0; paths[i]; i++) {
            if (access(paths[i], F_OK))
                write_file(job, paths[i], i);
        }
        _exit(EXIT_SUCCESS);
    }
    child_await(pid);
}

static void await_settled(const char *path)
{
    struct file_status status;
    errno = -stat_path(path, &status);
    if (errno)
        err(EXIT_FAILURE, "%s", path);
    while (stamp_is_live(&status.stamp, clock_ns(CLOCK_REALTIME)))
        usleep(100 * MILLISECOND / MICROSECOND);
}

char **files_new(const struct job *job, const char *folder)
{
    if (mkdir(folder, 0777) && errno != EEXIST)
        err(EXIT_FAILURE, "%s", folder);
    char **paths = calloc(job->n_files + 1, sizeof *paths);
    if (!paths)
        err(EXIT_FAILURE, "calloc");
    for (size_t i = 0; i < job->n_files; i++)
        paths[i] = must_format("%s/%s-%05zu.h5", folder, job->name, i);
    write_missing(job, paths);
    for (size_t i = 0; paths[i]; i++)
        await_settled(paths[i]);
    return paths;
}

void files_free(char **paths)
{
    for (size_t i = 0; paths[i]; i++)
        free(paths[i]);
    free(paths);
}

void files_fill_page_cache(char **paths)
{
    static char block[256 * KIB];
    for (size_t i = 0; paths[i]; i++) {
        int fd = open(paths[i], O_RDONLY);
        if (fd < 0)
            err(EXIT_FAILURE, "%s", paths[i]);
        while (read(fd, block, sizeof block) > 0)
            continue;
        close(fd);
    }
}
