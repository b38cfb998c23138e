/* The daemon's report on the caller's part of the store. */
#pragma once

#include <limits.h>

#include "h5ctools.h"

struct store_status {
    char folder[PATH_MAX]; /* empty if there is no store */
    bool keeps_contents;
    uint64_t n_files, bytes, most_bytes;
    char problem[256];                                                  /* empty if it works */
    uint64_t usable_bytes, written_bytes, dropped_bytes, refused_bytes; /* 0 from an older daemon */
};

/* Has the daemon write what is new and load all of the store, or empty it. Returns a status. */
int store_status_fetch(h5c_client *client, bool clear, struct store_status *status);
