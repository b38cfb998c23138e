/* The REASON rows of figures.h as a table. */
#pragma once

#include "proto/rpc/counters.h"

struct reason {
    enum reader_counter counter;
    const char *what, *cause, *figure, *phrase;
};

/* A row whose `what` is NULL ends it. */
extern const struct reason reasons[];

/* NULL if the counter is no reason. */
const struct reason *reason_of(unsigned counter);
