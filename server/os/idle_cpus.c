#include "server/os/idle_cpus.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define SAMPLE_TIME (25 * MILLISECOND) /* the kernel counts in hundredths of a second */
#define IDLE_TIME (300 * MILLISECOND)  /* for which a sample holds */
#define N_STATES 8
#define IDLE_STATE 3 /* and then waiting for I/O */

/* As in "cpu3 10 0 20 300 4 0 0 0 0 0". */
static void add_line(struct idle_watch *watch, const cpu_set_t *usable, char *line)
{
    char *at = line + strlen("cpu");
    if (!isdigit((unsigned char)*at) || !CPU_ISSET(strtoul(at, &at, 10), usable))
        return;
    for (int state = 0; state < N_STATES; state++) {
        uint64_t ticks = strtoull(at, &at, 10);
        watch->all_ticks += ticks;
        watch->idle_ticks += state == IDLE_STATE || state == IDLE_STATE + 1 ? ticks : 0;
    }
}

static void sample(struct idle_watch *watch, int64_t now)
{
    watch->idle_ticks = watch->all_ticks = 0;
    watch->sampled_at = now;
    cpu_set_t usable;
    FILE *figures = sched_getaffinity(0, sizeof usable, &usable) ? NULL : fopen("/proc/stat", "re");
    char line[256];
    while (figures && fgets(line, sizeof line, figures) && strncmp(line, "cpu", 3) == 0)
        add_line(watch, &usable, line);
    if (figures)
        fclose(figures);
}

bool cpu_is_idle(struct idle_watch *watch, int64_t now)
{
    int64_t elapsed = now - watch->sampled_at;
    if (now < watch->idle_until || elapsed < SAMPLE_TIME)
        return now < watch->idle_until;
    struct idle_watch before = *watch;
    sample(watch, now);
    if (!before.sampled_at || elapsed > 2 * IDLE_TIME)
        return false;
    int64_t idle = (int64_t)(watch->idle_ticks - before.idle_ticks) * SECOND / sysconf(_SC_CLK_TCK);
    /* Some sandboxes count no time at all. */
    bool is_idle = idle >= elapsed / 2 || watch->all_ticks == before.all_ticks;
    watch->was_busy = !is_idle && before.idle_until < before.sampled_at;
    watch->idle_until = is_idle ? now + IDLE_TIME : 0;
    return is_idle;
}
