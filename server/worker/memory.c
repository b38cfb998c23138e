#include "server/worker/memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "server/worker/compat.h"

/* The limit counts addresses, not pages in use, and an open file is mostly untouched addresses. */
#define UNTOUCHED_BYTES (1 * MIB)
/* The limit may be this much too generous, so that it seldom has to move. */
#define LIMIT_SLACK_BYTES (4 * MIB)
#define KEPT_FREE_BYTES (4 * MIB)

enum statm_field {
    STATM_RESIDENT = 1,
    STATM_SHARED = 2,
    STATM_DATA = 5,
    N_STATM_FIELDS
};

static int statm = -1;
static uint64_t data_bytes, allowance;
static struct rlimit limit;

bool memory_init(void)
{
    /* A huge page would make the untouched tables of four files resident. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    memory_measure(&(struct report){0});
    return statm >= 0 && getrlimit(RLIMIT_DATA, &limit) == 0;
}

void memory_measure(struct report *report)
{
    char text[160] = "", *next = text;
    if (pread(statm, text, sizeof text - 1, 0) <= 0)
        return;
    uint64_t bytes[N_STATM_FIELDS];
    for (size_t i = 0; i < N_STATM_FIELDS; i++)
        bytes[i] = strtoull(next, &next, 10) * (uint64_t)getpagesize();
    report->private_bytes = bytes[STATM_RESIDENT] - bytes[STATM_SHARED];
    report->shared_bytes = bytes[STATM_SHARED];
    data_bytes = bytes[STATM_DATA];
}

static uint64_t limit_for(uint64_t growth)
{
    return data_bytes + UNTOUCHED_BYTES + MIN(growth, INT64_MAX);
}

static void set_limit(uint64_t bytes)
{
    uint64_t least = MIN(limit_for(bytes), limit.rlim_max);
    if (limit.rlim_cur >= least && limit.rlim_cur - least <= LIMIT_SLACK_BYTES)
        return;
    limit.rlim_cur = MIN(least + LIMIT_SLACK_BYTES / 2, limit.rlim_max);
#ifndef H5C_SANITIZED /* a sanitizer dies when it is refused memory */
    setrlimit(RLIMIT_DATA, &limit);
#endif
}

void memory_allow(uint64_t bytes)
{
    allowance = bytes;
    set_limit(bytes);
}

uint64_t memory_allowance(void)
{
    return allowance;
}

void memory_allow_at_least(uint64_t bytes)
{
    if (limit.rlim_cur < limit_for(bytes))
        set_limit(bytes);
}

void memory_trim(void)
{
    H5garbage_collect();
    malloc_trim(0);
}
