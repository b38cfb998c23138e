#include "server/worker/runtime/journal.h"

#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/memory_limit.h"
#include "server/worker/runtime/outbox.h"

#define JOB_BYTES (RING_BYTES / 2) /* the most that one job's two records take */
#define LEAST_ALLOWANCE (8 * MIB)
/* Waking the daemon costs as much as a few jobs, and it enforces --max-files only when awake. */
#define RECORDS_PER_NUDGE 64
#define BYTES_PER_NUDGE (JOB_BYTES / 2)

static struct buffer record;
static size_t n_records, n_bytes; /* since the daemon was last nudged, or had read all */

bool journal_is_full(void)
{
    return ring_used(&heartbeat_page()->journal) > RING_BYTES - JOB_BYTES;
}

uint64_t journal_allowance(void)
{
    uint64_t most = heartbeat_page()->most_private_bytes, used = memory_private_bytes();
    return most >= used + LEAST_ALLOWANCE && !journal_is_full() ? most - used : 0;
}

struct buffer *journal_begin(void)
{
    buffer_reset(&record);
    return &record;
}

void journal_end(void)
{
    if (ring_used(&heartbeat_page()->journal) == 0)
        n_records = n_bytes = 0;
    if (record.failed || !ring_put(&heartbeat_page()->journal, buffer_bytes(&record)))
        memory_give_up(0); /* the daemon could not follow the later records */
    n_records++;
    n_bytes += record.size;
}

void journal_nudge(void)
{
    if (n_records < RECORDS_PER_NUDGE && n_bytes < BYTES_PER_NUDGE)
        return;
    n_records = n_bytes = 0;
    outbox_nudge();
}
