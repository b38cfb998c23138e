#include "client/ctl/admin/figures_summary.h"

#include "client/ctl/format/tabulate.h"
#include "proto/rpc/reasons.h"

#define LABEL "%-13s"

static struct quantity shown(const json_t *figures, const char *name)
{
    return format_named(name, figure(figures, name));
}

/* A line for each reason that has occurred, the commonest first. */
static void print_reasons(FILE *stream, const json_t *figures, const char *label, const char *what,
                          double unexplained, double whole)
{
    double counts[N_READER_COUNTERS] = {0};
    for (const struct reason *each = reasons; each->what; each++)
        counts[each->counter] = strcmp(each->what, what) == 0 ? figure(figures, each->figure) : 0;
    if (unexplained == 0)
        fprintf(stream, LABEL "none\n", label);
    while (unexplained > 0) {
        size_t most = 0;
        for (size_t i = 1; i < LENGTH(counts); i++)
            most = counts[i] > counts[most] ? i : most;
        bool is_stated = counts[most] > 0;
        double count = is_stated ? counts[most] : unexplained;
        fprintf(stream, LABEL "%.0f (%s): %s\n", label, count, format_rate(count / whole).text,
                is_stated ? reason_of((unsigned)most)->phrase : "the reader does not say why");
        unexplained -= count;
        counts[most] = 0;
    }
}

void figures_print_summary(FILE *stream, const json_t *figures)
{
    const char *hdf5 = json_string_value(json_object_get(figures, HDF5_VERSION_KEY));
    double reads = figure(figures, "reads"), opens = figure(figures, "file_misses");
    double open_files = figure(figures, "open_files");
    fprintf(stream, LABEL "up %s, with libhdf5 %s\n", "h5cached",
            shown(figures, "uptime_seconds").text, hdf5);
    double files = figure(figures, "connector_files"), native = figure(figures, "native_files");
    if (reads > 0 || native > 0)
        fprintf(stream, LABEL "%s: %.0f of %.0f needed no file to be opened%s\n", "Hit rate",
                shown(figures, "hit_rate").text, figure(figures, "file_hits"), reads,
                native > 0 ? "; files that went native count as misses" : "");
    else
        fprintf(stream, LABEL "nothing has been read yet\n", "Hit rate");
    fprintf(stream, LABEL "%.0f by the daemon, and %.0f by programs' own libhdf5\n", "Opens", opens,
            native);
    fprintf(stream, LABEL "%s of %s, with %.0f file%s open\n", "Memory",
            shown(figures, "rss_bytes").text, shown(figures, "memory_budget_bytes").text,
            open_files, plural((size_t)open_files));
    double chunk_hits = figure(figures, "chunk_hits");
    double chunks = chunk_hits + figure(figures, "chunk_misses");
    if (chunks > 0)
        fprintf(stream, LABEL "%s: %.0f of %.0f needed no decoding; %s of %s, %.0f evicted\n",
                "Chunks", shown(figures, "chunk_hit_rate").text, chunk_hits, chunks,
                shown(figures, "chunk_bytes").text, shown(figures, "chunk_limit_bytes").text,
                figure(figures, "chunk_evictions"));
    print_reasons(stream, figures, "Missed", "missed", reads - figure(figures, "file_hits"), reads);
    print_reasons(stream, figures, "Served", "served", figure(figures, "served_reads"), reads);
    if (files > 0) {
        fprintf(stream, LABEL "%.0f of %.0f files needed no native open\n", "Programs",
                MAX(files - native, 0), files);
        print_reasons(stream, figures, "Went native", "native", native, files);
    }
    if (figure(figures, "failed_reads") > 0)
        fprintf(stream, LABEL "%s\n", "Failed", shown(figures, "failed_reads").text);
    fputc('\n', stream);
}
