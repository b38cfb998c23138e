/*
 * Waking a sleeping CPU takes longer than most answers do, so those who wait for one poll for a
 * while. That pays only on a CPU that has nothing else to do: on a busy one, each turn given away
 * is a whole time slice, where a sleeper would have been woken ahead of the queue.
 */
#pragma once

#include "proto/util/base.h"

struct spinner {
    int64_t until;     /* of this wait */
    int64_t resume_at; /* of all spinning */
};

void spinner_init(struct spinner *spinner);
/* Starts a wait, of which at most `duration` is spent polling. */
void spinner_start(struct spinner *spinner, int64_t duration);
/* Lets others run. True if the caller should poll again, and false if it should sleep. */
bool spinner_turn(struct spinner *spinner);
