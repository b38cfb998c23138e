/* The reads of a job, drawn once for all of its ways. */
#pragma once

#include "tests/bench/job.h"

struct plan {
    struct read *reads; /* round after round */
    size_t out_bytes;   /* the most that one round reads */
};

struct plan plan_draw(const struct job *job);

/* Called with `index` counting up from 0, gives each number below `n` once, in a random order. */
size_t draw_unique(size_t index, size_t n);
