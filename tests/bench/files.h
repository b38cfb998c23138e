/* The files of a job, which are kept from one run of the benchmark to the next. */
#pragma once

#include "tests/bench/job.h"

/* libhdf5 spends about 4 KiB on every chunk that one call touches. */
#define CHUNKS_PER_CALL 1000

/* Writes those that are missing, and returns their paths once none of them counts as live. */
char **files_obtain(const struct job *job, const char *folder);
void await_settled(const char *path);

void files_fill_page_cache(char **paths);
void files_drop_page_cache(char **paths);

typedef void filler(void *values, size_t size);
void fill_with_noise(void *values, size_t size);

void write_dataset(hid_t group, const char *name, h5c_type type, int rank, const hsize_t *shape,
                   hid_t creation, filler *fill);
void write_noise(hid_t group, const char *name, h5c_type type, int rank, const hsize_t *shape,
                 hid_t creation);
