/* Times every way of a job, and checks that they all read the same bytes. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "tests/bench/job.h"

/* In the order in which they run, since each leaves the daemon as the next needs it. */
enum state {
    COLD,  /* nobody has read it */
    FRESH, /* the daemon has seen it, but this reader is new */
    WARM,  /* this reader has read it before; the only state in which libhdf5 is timed */
    N_STATES
};

/* Microseconds per read, or 0 where nothing ran. */
struct timing {
    double best[N_STATES];
};

/* Returns a timing for each way. The ways take turns, `repeats` times. */
const struct timing *measure(const struct job *job, char **paths, unsigned repeats);

#endif
