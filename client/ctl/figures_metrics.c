/* Prometheus's text format, without timestamps, which node_exporter's textfile collector refuses.
 */
#include <string.h>

#include "client/ctl/figure_rows.h"
#include "client/ctl/figures.h"

#define PREFIX "h5cached_"

static bool is_quantile(const char *sample)
{
    return strstr(sample, "{quantile=");
}

static void print_header(FILE *stream, const char *sample, const char *help)
{
    int length = (int)strcspn(sample, "{");
    const char *type = is_quantile(sample)        ? "summary"
                       : strstr(sample, "_total") ? "counter"
                                                  : "gauge";
    fprintf(stream, "# HELP " PREFIX "%.*s %s.\n", length, sample, help);
    fprintf(stream, "# TYPE " PREFIX "%.*s %s\n", length, sample, type);
}

static void print_sample(FILE *stream, const char *sample, const json_t *value)
{
    if (json_is_integer(value))
        fprintf(stream, PREFIX "%s %" JSON_INTEGER_FORMAT "\n", sample, json_integer_value(value));
    else
        fprintf(stream, PREFIX "%s %.15g\n", sample, json_real_value(value));
}

void figures_print_metrics(FILE *stream, json_t *figures)
{
    print_header(stream, "up", "Whether the daemon answered");
    fprintf(stream, PREFIX "up %d\n", figures != NULL);
    const char *name;
    json_t *value;
    for (const struct figure_row *row = figure_rows; row->name; row++) {
        value = json_object_get(figures, row->name);
        if (!value || !row->sample)
            continue;
        if (row->help)
            print_header(stream, row->sample, row->help);
        if (is_quantile(row->sample) && figure(figures, "latency_count") == 0)
            fprintf(stream, PREFIX "%s NaN\n", row->sample);
        else
            print_sample(stream, row->sample, value);
    }
    json_object_foreach (figures, name, value) {
        if (figure_row_find(name) || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
            continue;
        fprintf(stream, "# HELP " PREFIX "%s As in h5cctl stats.\n", name);
        print_sample(stream, name, value);
    }
}
