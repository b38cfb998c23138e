/*
 * Waking a sleeping CPU takes longer than most answers do, so a waiting thread polls for a while.
 * Polling pays only on an idle CPU: on a busy one, each sched_yield loses a whole time slice,
 * whereas the kernel would run a woken sleeper first. So polling pauses after a slow yield.
 */
#pragma once

#include "proto/util/base.h"

struct spinner {
    int64_t until;     /* when the current wait stops polling */
    int64_t resume_at; /* no wait polls before this time */
    int64_t yield_at;  /* when spinner_turn_beside next yields */
};

void spinner_init(struct spinner *spinner);
/* Starts a wait, of which at most `duration` is spent polling. */
void spinner_start(struct spinner *spinner, int64_t duration);
/* Yields the CPU. True if the caller should poll again, and false if it should sleep. */
bool spinner_turn(struct spinner *spinner);
/* As spinner_turn, for polling memory. It seldom yields, unless the writer needs this very CPU. */
bool spinner_turn_beside(struct spinner *spinner, int writer_cpu);
