/* The processes that do a job's reads on the clock. */
#pragma once

#include "tests/bench/measure.h"
#include "tests/bench/plan.h"

struct contest {
    const struct job *job;
    char **paths;
    struct plan plan;
    struct outcome *outcome; /* shared */
};

/* New readers do the first round in `state`. Fresh ones go on to be timed warm. */
void run_readers(const struct contest *contest, size_t way, enum state state, const char *socket);
