#include <inttypes.h>
#include <time.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/tabulate.h"
#include "h5ctools.h"
#include "proto/rpc/reasons.h"
#include "proto/rpc/trace_event.h"
#include "proto/util/text.h"
#include "proto/util/threads.h"

#define POLL_INTERVAL (20 * MILLISECOND)

struct tracer {
    bool json;
    uint64_t n_left;
    struct parser parser;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct tracer *tracer = state->input;
    if (key == OPTION_JSON)
        tracer->json = true;
    else if (key == 'n')
        tracer->n_left = parse_count(state, "--count", value, INT64_MAX);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"count", 'n', "N", .doc = "Stop after N events"},
    {"json", OPTION_JSON, .doc = "Print a line of JSON for each event"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .doc = "Follows your own programs' reads as they happen, and their opens under the connector, "
           "the patch and the xarray engine.",
};

struct verdict {
    const char *result, *way;
    const struct reason *missed_for, *left_for;
};

static struct verdict judge(const struct trace_event *event)
{
    const struct reason *left_for = reason_of(event->left_for);
    bool is_native = left_for && strcmp(left_for->what, "native") == 0;
    const char *result = event->status ? "failed" : is_native || event->missed_for ? "miss" : "hit";
    const char *way = left_for ? left_for->what : event->dataset ? "direct" : "cached";
    return (struct verdict){result, way, reason_of(event->missed_for), left_for};
}

static json_t *json_from_reason(const struct reason *reason)
{
    return reason ? json_string(reason->cause) : json_null();
}

static void print_as_json(int64_t pid, const struct trace_event *event)
{
    struct verdict verdict = judge(event);
    json_t *row = allocated(json_pack(
        "{sfsIssssss}", "time", (double)event->ended_at / SECOND, "pid", (json_int_t)pid, "event",
        event->dataset ? "read" : "open", "result", verdict.result, "way", verdict.way));
    json_put_name(row, "file", "file_bytes", event->file);
    if (event->dataset) {
        json_put_name(row, "dataset", "dataset_bytes", event->dataset);
        json_put(row, "bytes", json_from_unsigned(event->bytes));
        json_put(row, "seconds", json_real((double)event->duration / SECOND));
    }
    json_put(row, "reason", json_from_reason(verdict.left_for));
    json_put(row, "missed_for", json_from_reason(verdict.missed_for));
    if (event->status)
        json_put(row, "error", json_from_text(h5c_strerror(event->status)));
    json_print(stdout, row, JSON_COMPACT);
    json_decref(row);
}

static void print_as_text(int64_t pid, const struct trace_event *event)
{
    struct verdict verdict = judge(event);
    struct tm local = {0};
    localtime_r(&(time_t){event->ended_at / SECOND}, &local);
    printf("%02d:%02d:%02d.%06" PRId64 " %7" PRId64 " %s %-6s %-6s %10s %9s ", local.tm_hour,
           local.tm_min, local.tm_sec, event->ended_at % SECOND / MICROSECOND, pid,
           event->dataset ? "read" : "open", verdict.result, verdict.way,
           event->dataset ? format_named("read_bytes", (double)event->bytes).text : "-",
           event->dataset ? format_seconds((double)event->duration / SECOND).text : "-");
    text_print(stdout, bytes_of_text(event->file), " ");
    if (event->dataset) {
        putchar(' ');
        text_print(stdout, bytes_of_text(event->dataset), " ");
    }
    const char *notes[] = {verdict.missed_for ? verdict.missed_for->phrase : NULL,
                           verdict.left_for ? verdict.left_for->phrase : NULL,
                           event->status ? h5c_strerror(event->status) : NULL};
    for (size_t i = 0; i < LENGTH(notes); i++)
        if (notes[i])
            printf(" (%s)", notes[i]);
    putchar('\n');
}

static void print_events(struct cursor *values, void *context)
{
    struct tracer *tracer = context;
    uint64_t n_lost = decode_uint(values, UINT64_MAX);
    for (struct cursor rows = decode_array(values);
         rows.left && tracer->n_left && cursor_ok(&rows);) {
        struct cursor row = decode_array(&rows);
        int64_t pid = decode_int(&row, 0, INT32_MAX);
        struct trace_event event;
        if (trace_event_parse(&tracer->parser, decode_bytes(&row), &event)) {
            (tracer->json ? print_as_json : print_as_text)(pid, &event);
            tracer->n_left--;
        }
    }
    fflush(stdout);
    if (n_lost > 0)
        fail("%" PRIu64 " event%s came too fast to be shown", n_lost, plural(n_lost));
}

int command_trace(struct invocation *invocation)
{
    struct tracer tracer = {.n_left = UINT64_MAX};
    command_parse(invocation, &argp, &tracer);
    h5c_client *client = command_connect(invocation, ANY_DAEMON);
    int rc = tools_control(client, OP_TRACE, (struct bytes){0}, print_events, &tracer);
    if (rc == H5C_OK) {
        fputs("Following the readers of ", stderr);
        text_print(stderr, bytes_of_text(tools_socket(client)), "");
        fputc('\n', stderr);
    }
    while (rc == H5C_OK && tracer.n_left > 0 && !ferror(stdout)) {
        sleep_ns(POLL_INTERVAL);
        rc = tools_control(client, OP_TRACE, (struct bytes){0}, print_events, &tracer);
    }
    parser_deinit(&tracer.parser);
    return rc ? fail_library() : EXIT_SUCCESS;
}
