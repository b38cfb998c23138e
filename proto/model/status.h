/* Statuses that programs never see. These are positive, unlike those of h5ctypes.h. */
#pragma once

#include "h5ctypes.h"

enum {
    /* On the wire. */
    STATUS_AGAIN = 1,   /* nothing is wrong with the request: send it again */
    STATUS_MARKED_OPEN, /* marked as being written, but not locked: busy if the file changes */
    STATUS_MAYBE_BUSY,  /* marked as being written, and this daemon cannot see all locks */
    STATUS_UNKNOWN,     /* a cache-only ask found no cached answer */
    LAST_WIRE_STATUS = STATUS_UNKNOWN,

    /* Inside the library. */
    STATUS_SERVE,     /* a direct read might not be exact, so libhdf5 must do it */
    STATUS_TOO_HEAVY, /* the worker lacks the memory for a question; smaller ones may fit */
    STATUS_NOT_HERE,  /* a search found no file that can be opened at this path */
};
