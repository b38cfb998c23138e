#include "proto/util/spin.h"

#include <sched.h>

#include "proto/util/threads.h"

#define TIME_SLICE (700 * MICROSECOND) /* the kernel's shortest */
#define PAUSE_PER_LOSS 50              /* so that slow yields cost at most 2% of the time */
#define LONGEST_PAUSE SECOND
#define PAUSES_PER_TURN 8
#define YIELD_INTERVAL (60 * MICROSECOND)

void spinner_init(struct spinner *spinner)
{
    *spinner = (struct spinner){.resume_at = usable_processors() > 1 ? 0 : INT64_MAX};
}

void spinner_start(struct spinner *spinner, int64_t duration)
{
    int64_t now = monotonic_ns();
    spinner->until = now < spinner->resume_at ? 0 : now + duration;
    spinner->yield_at = now + YIELD_INTERVAL;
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

/* Leaves the core to its other hardware thread for a moment, which may well be the writer's. */
static void relax(void)
{
    for (int i = 0; i < PAUSES_PER_TURN; i++) {
#if defined(__x86_64__) || defined(__i386__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb");
#endif
    }
}

bool spinner_turn_beside(struct spinner *spinner, int writer_cpu)
{
    int64_t now = monotonic_ns();
    if (now < spinner->yield_at && writer_cpu != sched_getcpu()) {
        relax();
        return now < spinner->until;
    }
    spinner->yield_at = now + YIELD_INTERVAL;
    return spinner_turn(spinner);
}
