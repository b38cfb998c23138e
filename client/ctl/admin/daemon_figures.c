#include "client/ctl/admin/daemon_figures.h"

#include "client/ctl/admin/daemon_identity.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/tabulate.h"
#include "h5ctools.h"
#include "proto/rpc/figures.h"
#include "proto/util/text.h"

#define PREFIX "h5cached_"
#define VALUE_WIDTH 12

/* A row is either a heading or a figure. */
struct figure_row {
    const char *heading, *name, *type, *sample, *limit, *help;
};

#define HEADING_ROW(text) {.heading = (text)},
#define FIGURE_ROW(name, kind, type, sample, limit, help) {NULL, #name, type, sample, limit, help},
#define REASON_ROW(what, cause, ...)                                                               \
    {.name = #what "_for_" #cause,                                                                 \
     .type = "counter",                                                                            \
     .sample = #what "_reads_by_cause_total{cause=\"" #cause "\"}",                                \
     .help = "Reads that were " #what ", by cause"},
static const struct figure_row rows[] = {FIGURES(HEADING_ROW, FIGURE_ROW, REASON_ROW)};

/* False for a figure that only another release of the daemon has. */
static bool is_known(const char *name)
{
    for (size_t i = 0; i < LENGTH(rows); i++)
        if (rows[i].name && strcmp(rows[i].name, name) == 0)
            return true;
    return strcmp(name, HDF5_VERSION_KEY) == 0;
}

static json_t *json_from_number(const msgpack_object *number)
{
    switch (number->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return json_integer((json_int_t)MIN(number->via.u64, INT64_MAX));
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return json_integer(number->via.i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return json_real(number->via.f64);
    default:
        return NULL;
    }
}

static void collect_figures(struct cursor *values, void *figures)
{
    if (!cursor_require(values, cursor_next_is(values, MSGPACK_OBJECT_MAP)))
        return;
    const msgpack_object_map *map = &values->next->via.map;
    for (size_t i = 0; i < map->size && cursor_ok(values); i++) {
        struct bytes name = decode_bytes(&(struct cursor){values->parser, &map->ptr[i].key, 1});
        json_t *number = json_from_number(&map->ptr[i].val);
        cursor_require(values, json_object_setn_new(figures, name.data, name.size, number) == 0);
    }
    struct cursor rest = {values->parser, values->next + 1, values->left - 1};
    json_put(figures, HDF5_VERSION_KEY, json_string(decode_version(&rest).text));
}

json_t *figures_fetch(h5c_client *client)
{
    json_t *figures = allocated(json_object());
    if (tools_control(client, OP_STATS, (struct bytes){0}, collect_figures, figures) == H5C_OK)
        return figures;
    json_decref(figures);
    return NULL;
}

static void print_header(FILE *stream, const char *sample, const char *type, const char *help)
{
    int length = (int)strcspn(sample, "{");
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

/* Prints no timestamps, which node_exporter's textfile collector refuses. */
void figures_print_metrics(FILE *stream, json_t *figures)
{
    print_header(stream, "up", "gauge", "Whether the daemon answered");
    fprintf(stream, PREFIX "up %d\n", figures != NULL);
    const char *hdf5 = json_string_value(json_object_get(figures, HDF5_VERSION_KEY));
    if (hdf5) {
        print_header(stream, "libhdf5_info", "gauge", "The libhdf5 that the daemon runs");
        fprintf(stream, PREFIX "libhdf5_info{version=\"%s\"} 1\n", hdf5);
    }
    const char *name, *last_header = "";
    json_t *value;
    for (const struct figure_row *row = rows; row < rows + LENGTH(rows); row++) {
        value = row->sample ? json_object_get(figures, row->name) : NULL;
        if (!value)
            continue;
        if (row->help && strcmp(row->help, last_header) != 0) {
            print_header(stream, row->sample, row->type, row->help);
            last_header = row->help;
        }
        if (strstr(row->sample, "{quantile=") && figure(figures, "latency_count") == 0)
            fprintf(stream, PREFIX "%s NaN\n", row->sample);
        else
            print_sample(stream, row->sample, value);
    }
    json_object_foreach (figures, name, value) {
        if (is_known(name) || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
            continue;
        fprintf(stream, "# HELP " PREFIX "%s As in h5cctl stats.\n", name);
        print_sample(stream, name, value);
    }
}

static void print_figure(FILE *stream, const json_t *figures, const char *name, const char *limit,
                         size_t name_width)
{
    double value = figure(figures, name), most = limit ? figure(figures, limit) : 0;
    fputs("  ", stream);
    text_print(stream, bytes_of_text(name), "");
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
    for (const struct figure_row *row = rows; row < rows + LENGTH(rows); row++) {
        if (row->heading)
            fprintf(stream, "%s\n", row->heading);
        else if (json_object_get(figures, row->name))
            print_figure(stream, figures, row->name, row->limit, name_width);
    }
    json_object_foreach (figures, name, value) {
        if (is_known(name))
            continue;
        fputs(heading, stream);
        heading = "";
        print_figure(stream, figures, name, NULL, name_width);
    }
}
