#include "tests/bench/summary.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tests/bench/support.h"

const char *const state_names[N_STATES] = {"cold", "restart", "fresh", "warm"};

static void append(struct summary *summary, struct row row)
{
    summary->rows = reallocarray(summary->rows, summary->n_rows + 1, sizeof row);
    if (!summary->rows)
        err(EXIT_FAILURE, "reallocarray");
    summary->rows[summary->n_rows++] = row;
}

/* A warm reader meets libhdf5's later passes, and a new reader meets its first. */
static double like_time(const struct figures *figures, enum state state)
{
    return figures->time[state == WARM ? WARM : FRESH];
}

/* What a target is set against: the better of those two, whatever our state. */
static double better_time(const struct figures *figures)
{
    double first = figures->time[FRESH], later = figures->time[WARM];
    return first && later ? MIN(first, later) : MAX(first, later);
}

static void judge(struct row *row, const struct job *job, const struct outcome *outcome,
                  const struct target *target)
{
    size_t against = 0;
    while (target->against && job->ways[against] != target->against)
        against++;
    const struct figures *other = &outcome->ways[against];
    const struct way *way = job->ways[against];
    double ratio = (way->uses_daemon ? other->time[target->state]
                    : way->is_floor  ? like_time(other, target->state)
                                     : better_time(other)) /
                   row->ours;
    row->is_missed |= ratio < target->ratio;
    char *earlier = row->target;
    char *text = against
                     ? must_format("%g× %s (%.2f×)", target->ratio, target->against->label, ratio)
                     : must_format("%g×", target->ratio);
    row->target = must_format("%s%s%s", earlier ? earlier : "", earlier ? "; " : "", text);
    free(text);
    free(earlier);
}

static struct row time_row(const struct job *job, const struct outcome *outcome, size_t way,
                           enum state state)
{
    struct row row = {job->name, job->ways[way]->label, state_names[state],
                      .ours = outcome->ways[way].time[state]};
    row.best = row.usual = better_time(&outcome->ways[0]);
    for (size_t i = 1; i < MAX_WAYS && job->ways[i]; i++)
        if (!job->ways[i]->uses_daemon && !job->ways[i]->is_floor)
            row.best = MIN(row.best, like_time(&outcome->ways[i], state));
    for (size_t i = 0; i < MAX_TARGETS; i++)
        if (job->targets[i].way == job->ways[way] && job->targets[i].state == state)
            judge(&row, job, outcome, &job->targets[i]);
    return row;
}

static struct row memory_row(const struct job *job, const struct outcome *outcome, size_t way,
                             bool of_daemon)
{
    const struct figures *figures = &outcome->ways[way];
    uint64_t growth = of_daemon ? figures->daemon_growth : figures->reader_growth;
    uint64_t most = of_daemon ? job->most_daemon_growth : job->most_reader_growth;
    struct row row = {
        .job = job->name,
        .way = job->ways[way]->label,
        .state = of_daemon ? "daemon's memory" : "reader's memory",
        .is_memory = true,
        .ours = (double)growth,
        .target = must_format("%" PRIu64 " MiB", most / MIB),
        .is_missed = growth > most,
    };
    row.best = row.usual = (double)outcome->ways[0].reader_growth;
    for (size_t i = 1; i < MAX_WAYS && job->ways[i]; i++)
        if (!job->ways[i]->uses_daemon)
            row.best = fmin(row.best, (double)outcome->ways[i].reader_growth);
    return row;
}

void summary_add(struct summary *summary, const struct job *job, const struct outcome *outcome)
{
    for (size_t way = 0; way < MAX_WAYS && job->ways[way]; way++) {
        if (!job->ways[way]->uses_daemon)
            continue;
        for (int state = WARM; state >= COLD; state--)
            if (outcome->ways[way].time[state] > 0)
                append(summary, time_row(job, outcome, way, state));
        if (job->most_reader_growth)
            append(summary, memory_row(job, outcome, way, false));
        if (job->most_daemon_growth)
            append(summary, memory_row(job, outcome, way, true));
    }
}
