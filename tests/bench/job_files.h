/* The small files, for other jobs to use too. */
#pragma once

#include "tests/bench/job.h"

extern const struct file_kind small_files;
struct read draw_from_small_files(const struct job *job, size_t round, size_t index);
