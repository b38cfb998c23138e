/* The versions of files that took a worker down. The oldest record makes room for a new one. */
#ifndef SERVER_QUARANTINE_H
#define SERVER_QUARANTINE_H

#include "proto/stamp.h"

#define QUARANTINE_SIZE 1024

enum verdict {
    VERDICT_CLEAR,
    VERDICT_SUSPECT, /* its worker was killed from outside, which may be chance */
    VERDICT_GUILTY,
};

struct quarantine {
    struct {
        struct stamp stamp;
        enum verdict verdict;
        bool was_live; /* so it may be whole by the time that it settles, with the same stamp */
    } records[QUARANTINE_SIZE];
    size_t n_added;
};

enum verdict quarantine_verdict(const struct quarantine *quarantine, const struct stamp *stamp);
void quarantine_record(struct quarantine *quarantine, const struct stamp *stamp,
                       enum verdict verdict, bool live);

#endif
