#include <string.h>

#include "client/ctl/element.h"
#include "client/ctl/figure_rows.h"
#include "client/ctl/figures.h"
#include "client/ctl/units.h"
#include "proto/util/text.h"

#define VALUE_WIDTH 12

static void print_figure(FILE *stream, const json_t *figures, const char *name, const char *limit,
                         size_t name_width)
{
    double value = figure(figures, name), most = limit ? figure(figures, limit) : 0;
    fputs("  ", stream);
    text_print(stream, bytes_of(name), "");
    fprintf(stream, "  %*s", (int)(name_width - strlen(name) + VALUE_WIDTH),
            format_named(name, value).text);
    if (most > 0)
        fprintf(stream, "  (%s of %s)", format_rate(value / most).text,
                format_named(limit, most).text);
    fputc('\n', stream);
}

void figures_print_table(FILE *stream, json_t *figures)
{
    const char *name, *heading = "Other\n";
    json_t *value;
    size_t name_width = 0;
    json_object_foreach (figures, name, value)
        name_width = MAX(name_width, strlen(name));
    for (const struct figure_row *row = figure_rows; row->name; row++) {
        if (row->heading)
            fprintf(stream, "%s\n", row->heading);
        if (json_object_get(figures, row->name))
            print_figure(stream, figures, row->name, row->limit, name_width);
    }
    json_object_foreach (figures, name, value) {
        if (figure_row_find(name))
            continue;
        fputs(heading, stream);
        heading = "";
        print_figure(stream, figures, name, NULL, name_width);
    }
}
