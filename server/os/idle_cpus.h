/*
 * Tells whether one of the daemon's CPUs has nothing else to do. A low priority would not do: it
 * counts only within a control group or session, and a process cannot raise its own again.
 */
#pragma once

#include "proto/util/base.h"

/* All zeros knows nothing yet. */
struct idle_watch {
    uint64_t idle_ticks, all_ticks; /* at `sampled_at` */
    int64_t sampled_at, idle_until;
    bool was_busy; /* by the last sample */
};

/*
 * Call it every few milliseconds for as long as work waits, and only between pieces of that work.
 * It is false for a moment now and then, so that the work does not hide the idle time.
 */
bool cpu_is_idle(struct idle_watch *watch, int64_t now);
