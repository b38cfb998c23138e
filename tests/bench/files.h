/* The files of a job, which are kept from one run of the benchmark to the next. */
#ifndef BENCH_FILES_H
#define BENCH_FILES_H

#include "tests/bench/job.h"

/* Writes those that are missing, and returns their paths once none of them counts as live. */
char **files_new(const struct job *job, const char *folder);
void files_free(char **paths);

void files_fill_page_cache(char **paths);

#endif
