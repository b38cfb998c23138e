#include "client/ctl/admin/figures_summary.h"

#include "client/ctl/format/tabulate.h"
#include "proto/rpc/figures.h"

#define LABEL "%-13s"

struct reason_row {
    const char *what, *name, *phrase;
};

#define REASON_ROW(what, cause, counter, index, phrase) {#what, #what "_for_" #cause, phrase},
static const struct reason_row reasons[] = {FIGURES(NO_ROW, NO_ROW, REASON_ROW)};

static struct quantity shown(const json_t *figures, const char *name)
{
    return format_named(name, figure(figures, name));
}

/* A line for each reason that has occurred, the commonest first. */
static void print_reasons(FILE *stream, const json_t *figures, const char *label, const char *what,
                          double unexplained, double whole)
{
    double counts[LENGTH(reasons)];
    for (size_t i = 0; i < LENGTH(reasons); i++)
        counts[i] = strcmp(reasons[i].what, what) == 0 ? figure(figures, reasons[i].name) : 0;
    if (unexplained == 0)
        fprintf(stream, LABEL "none\n", label);
    while (unexplained > 0) {
        size_t most = 0;
        for (size_t i = 1; i < LENGTH(reasons); i++)
            most = counts[i] > counts[most] ? i : most;
        bool is_stated = counts[most] > 0;
        double count = is_stated ? counts[most] : unexplained;
        fprintf(stream, LABEL "%.0f (%s): %s\n", label, count, format_rate(count / whole).text,
                is_stated ? reasons[most].phrase : "the reader does not say why");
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
    if (reads > 0)
        fprintf(stream, LABEL "%s: %.0f of %.0f needed no file to be opened\n", "Hit rate",
                shown(figures, "hit_rate").text, figure(figures, "file_hits"), reads);
    else
        fprintf(stream, LABEL "nothing has been read yet\n", "Hit rate");
    fprintf(stream, LABEL "%.0f: it made %.0f, instead of one for each read\n", "Opens saved",
            MAX(reads - opens, 0), opens);
    fprintf(stream, LABEL "%s of %s, with %.0f file%s open\n", "Memory",
            shown(figures, "rss_bytes").text, shown(figures, "memory_budget_bytes").text,
            open_files, open_files == 1 ? "" : "s");
    double chunk_hits = figure(figures, "chunk_hits");
    double chunks = chunk_hits + figure(figures, "chunk_misses");
    if (chunks > 0)
        fprintf(stream, LABEL "%s: %.0f of %.0f needed no decoding; %s of %s, %.0f evicted\n",
                "Chunks", shown(figures, "chunk_hit_rate").text, chunk_hits, chunks,
                shown(figures, "chunk_bytes").text, shown(figures, "chunk_limit_bytes").text,
                figure(figures, "chunk_evictions"));
    print_reasons(stream, figures, "Missed", "missed", reads - figure(figures, "file_hits"), reads);
    print_reasons(stream, figures, "Served", "served", figure(figures, "served_reads"), reads);
    double files = figure(figures, "connector_files"), native = figure(figures, "native_files");
    if (files > 0) {
        fprintf(stream, LABEL "%.0f of %.0f files needed no native open\n", "Connector",
                MAX(files - native, 0), files);
        print_reasons(stream, figures, "Went native", "native", native, files);
    }
    if (figure(figures, "failed_reads") > 0)
        fprintf(stream, LABEL "%s\n", "Failed", shown(figures, "failed_reads").text);
    fputc('\n', stream);
}
