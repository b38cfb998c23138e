/* One step under one fault, in a process of its own. */
#pragma once

#include "tests/sweep/faults.h"
#include "tests/sweep/scenario.h"

enum phase {
    PHASE_CALL,       /* the step, on a client that knows nothing yet */
    PHASE_CALL_AGAIN, /* the same for the second time */
    PHASE_CONNECT,
    PHASE_START, /* connecting, which has to start a private daemon */
    PHASE_DISCONNECT,
};

struct trial {
    const char *socket;
    const struct step *step;
    enum phase phase;
    struct fault fault;

    bool struck;
    int status;
    size_t counts[N_CALLS];
};

/*
 * Fills in the second half. False, with the reason printed, unless the call gave right data or a
 * named error, the client worked afterwards, and no memory, mapping or descriptor was left.
 */
bool trial_run(struct trial *trial);
