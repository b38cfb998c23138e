#include "proto/util/spin.h"

#include <sched.h>

#include "proto/util/threads.h"

#define TIME_SLICE (700 * MICROSECOND) /* the kernel's shortest */
#define PAUSE_PER_LOSS 50              /* so that slow yields cost at most 2% of the time */
#define LONGEST_PAUSE SECOND

void spinner_init(struct spinner *spinner)
{
    *spinner = (struct spinner){.resume_at = usable_processors() > 1 ? 0 : INT64_MAX};
}

void spinner_start(struct spinner *spinner, int64_t duration)
{
    int64_t now = monotonic_ns();
    spinner->until = now < spinner->resume_at ? 0 : now + duration;
}

bool spinner_turn(struct spinner *spinner)
{
    int64_t before = monotonic_ns();
    if (before >= spinner->until)
        return false;
    sched_yield();
    int64_t lost = monotonic_ns() - before;
    if (lost > TIME_SLICE)
        spinner->resume_at = before + MIN(lost * PAUSE_PER_LOSS, LONGEST_PAUSE);
    return true;
}
