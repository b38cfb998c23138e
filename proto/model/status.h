/* The statuses that programs never see. They are positive, and those of h5ctypes.h are not. */
#pragma once

#include "h5ctypes.h"

enum {
    /* On the wire. */
    STATUS_AGAIN = 1,  /* nothing is wrong with the request: send it again */
    STATUS_UNSETTLED,  /* marked as being written, with no lock in sight: busy if it changes */
    STATUS_MAYBE_BUSY, /* marked likewise, and this daemon cannot see all locks */
    STATUS_UNKNOWN,    /* only a worker could answer, and the request was not to wait for one */
    LAST_WIRE_STATUS = STATUS_UNKNOWN,

    /* Inside the library. */
    STATUS_SERVE,     /* a direct read might not be exact, so libhdf5 must do it */
    STATUS_TOO_HEAVY, /* the worker lacks the memory for a question, and smaller ones may do */
    STATUS_NOT_HERE,  /* a search finds no file that we can open at this candidate */
};
