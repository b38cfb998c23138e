#include "tests/bench/report.h"

#include <stdio.h>

static int decimals_for(double value)
{
    return value >= 20 ? 0 : value >= 2 ? 1 : value >= 0.02 ? 2 : 4;
}

static void print_time(FILE *out, double nanoseconds)
{
    static const char *const units[] = {"µs", "ms", "s"};
    double value = nanoseconds / MICROSECOND;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < LENGTH(units); unit++)
        value /= 1000;
    fprintf(out, "%.*f %s", decimals_for(value), value, units[unit]);
}

static void print_size(FILE *out, double bytes)
{
    fprintf(out, "%.0f MiB", bytes / (double)MIB);
}

void report_progress(const struct job *job, const struct outcome *outcome)
{
    for (size_t i = 0; i < MAX_WAYS && job->ways[i]; i++) {
        const struct figures *figures = &outcome->ways[i];
        bool is_ours = job->ways[i]->uses_daemon;
        fprintf(stderr, "  %s%s:", is_ours || job->ways[i]->is_floor ? "" : "libhdf5, ",
                job->ways[i]->label);
        for (int state = WARM; state >= COLD; state--) {
            if (figures->time[state] > 0) {
                fprintf(stderr, " %s ", state_names[state]);
                print_time(stderr, figures->time[state]);
                fputc(',', stderr);
            }
        }
        fputs(" reader +", stderr);
        print_size(stderr, (double)figures->reader_growth);
        if (is_ours) {
            fputs(", daemon +", stderr);
            print_size(stderr, (double)figures->daemon_growth);
        }
        fputc('\n', stderr);
    }
}

static void print_row(const struct row *row)
{
    printf("| %s | `%s` | %s |", row->job, row->way, row->state);
    const double figures[] = {row->ours, row->usual, row->best};
    for (size_t i = 0; i < LENGTH(figures); i++) {
        putchar(' ');
        (row->is_memory ? print_size : print_time)(stdout, figures[i]);
        fputs(" |", stdout);
    }
    for (size_t i = 1; i < LENGTH(figures); i++) {
        if (!row->is_memory)
            printf(" %.*f×", decimals_for(figures[i] / row->ours), figures[i] / row->ours);
        fputs(" |", stdout);
    }
    if (row->target)
        printf(" %s | %s |\n", row->target, row->is_missed ? "**missed**" : "met");
    else
        puts(" | |");
}

void report_summary(const struct summary *summary)
{
    puts("\n| Job | Way | State | h5cached | libhdf5, default | libhdf5, best | Against default | "
         "Against best | Target | Result |\n|---|---|---|--:|--:|--:|--:|--:|--:|---|");
    for (size_t i = 0; i < summary->n_rows; i++)
        print_row(&summary->rows[i]);
}
