/* What a request costs: a wait, and a count where a test can read it. */
#pragma once

#include <stdbool.h>

enum request {
    REQUEST_LOOKUP,
    REQUEST_GETATTR,
    REQUEST_READLINK,
    REQUEST_OPEN,
    REQUEST_READ,
    REQUEST_READDIR,
    REQUEST_STATFS,
    REQUEST_XATTR,
    REQUEST_LOCK,
    REQUEST_RELEASE,
    REQUEST_KINDS
};

/* `counts_path`, unless NULL, gets a name of 24 bytes and a native uint64 for each kind. */
bool requests_start(long delay_microseconds, const char *counts_path);
void request_count(enum request kind);
/* Counts it, and waits for the delay. */
void request_round_trip(enum request kind);
