#include "server/quarantine.h"

/* QUARANTINE_SIZE if there is no record. */
static size_t find(const struct quarantine *quarantine, const struct stamp *stamp)
{
    for (size_t i = 0; i < MIN(quarantine->n_added, QUARANTINE_SIZE); i++)
        if (stamp_equal(&quarantine->records[i].stamp, stamp))
            return i;
    return QUARANTINE_SIZE;
}

enum verdict quarantine_verdict(const struct quarantine *quarantine, const struct stamp *stamp)
{
    size_t i = find(quarantine, stamp);
    if (i == QUARANTINE_SIZE ||
        (quarantine->records[i].was_live && !stamp_is_live(stamp, clock_ns(CLOCK_REALTIME))))
        return VERDICT_CLEAR;
    return quarantine->records[i].verdict;
}

void quarantine_record(struct quarantine *quarantine, const struct stamp *stamp,
                       enum verdict verdict, bool live)
{
    size_t i = find(quarantine, stamp);
    if (i == QUARANTINE_SIZE)
        i = quarantine->n_added++ % QUARANTINE_SIZE;
    quarantine->records[i].stamp = *stamp;
    quarantine->records[i].verdict = verdict;
    quarantine->records[i].was_live = live;
}
