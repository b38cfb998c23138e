/* The daemon decides which figures there are. The end of a name gives its unit. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/command.h"
#include "client/ctl/units.h"
#include "client/src/control.h"
#include "proto/text.h"

enum {
    OPTION_JSON = 0x100
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    (void)value;
    if (key != OPTION_JSON)
        return ARGP_ERR_UNKNOWN;
    *(bool *)state->input = true;
    return 0;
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

static void collect_figures(struct reader *values, void *figures)
{
    if (!reader_require(values, reader_next_is(values, MSGPACK_OBJECT_MAP)))
        return;
    const msgpack_object_map *map = &values->next->via.map;
    for (size_t i = 0; i < map->size && reader_ok(values); i++) {
        struct bytes name = read_bytes(&(struct reader){values->parser, &map->ptr[i].key, 1});
        json_t *number = json_from_number(&map->ptr[i].val);
        reader_require(values, json_object_setn_new(figures, name.data, name.size, number) == 0);
    }
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

static struct quantity format_figure(const char *name, const json_t *figure)
{
    if (ends_with(name, "_bytes"))
        return format_bytes(json_number_value(figure));
    if (ends_with(name, "_rate"))
        return format_rate(json_number_value(figure));
    if (ends_with(name, "_seconds"))
        return format_seconds(json_number_value(figure));
    struct quantity plain;
    if (json_is_integer(figure))
        snprintf(plain.text, sizeof plain.text, "%" JSON_INTEGER_FORMAT,
                 json_integer_value(figure));
    else
        snprintf(plain.text, sizeof plain.text, "%g", json_real_value(figure));
    return plain;
}

static void print_table(json_t *figures)
{
    const char *name;
    json_t *figure;
    size_t name_width = 0, value_width = 0;
    json_object_foreach (figures, name, figure) {
        struct quantity value = format_figure(name, figure);
        name_width = MAX(name_width, strlen(name));
        value_width = MAX(value_width, strlen(value.text));
    }
    json_object_foreach (figures, name, figure) {
        struct quantity value = format_figure(name, figure);
        text_print(stdout, (struct bytes){name, strlen(name)}, "");
        printf("  %*s\n", (int)(name_width - strlen(name) + value_width), value.text);
    }
}

static int print_json(const json_t *figures)
{
    char *text = json_dumps(figures, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    if (!text)
        return fail("out of memory");
    puts(text);
    free(text);
    return EXIT_SUCCESS;
}

static int show_stats(h5c_client *client, bool as_json)
{
    json_t *figures = json_object();
    int status = EXIT_SUCCESS;
    if (!figures)
        status = fail("out of memory");
    else if (control_call(client, OP_STATS, (struct bytes){0}, collect_figures, figures) != H5C_OK)
        status = fail_library();
    else if (as_json)
        status = print_json(figures);
    else
        print_table(figures);
    json_decref(figures);
    return status;
}

int command_stats(struct invocation *invocation)
{
    static const struct argp_option options[] = {
        {.name = "json", .key = OPTION_JSON, .doc = "Print one JSON object of plain numbers"},
        {0},
    };
    static const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .doc = "Shows the daemon's counters, which include the reads that never reach it.",
    };
    bool as_json = false;
    command_parse(invocation, &argp, &as_json);
    h5c_client *client = command_connect(invocation, RUNNING_DAEMON);
    int status = client ? show_stats(client, as_json) : EXIT_FAILURE;
    h5c_disconnect(client);
    return status;
}
