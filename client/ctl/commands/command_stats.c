#include "client/ctl/admin/figures_summary.h"
#include "client/ctl/base/output.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/format/json_value.h"

#define OPTION_PROMETHEUS OPTION_OWN

struct stats_arguments {
    bool json, prometheus;
    const char *output;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct stats_arguments *arguments = state->input;
    if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == OPTION_PROMETHEUS)
        arguments->prometheus = true;
    else if (key == 'o' && !*value)
        fail_usage(state, "--output needs a path");
    else if (key == 'o')
        arguments->output = value;
    else if (key == ARGP_KEY_END && arguments->json && arguments->prometheus)
        fail_usage(state, "choose one of --json and --prometheus");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"json", OPTION_JSON, .doc = "Print one JSON object"},
    {"prometheus", OPTION_PROMETHEUS, .doc = "Print metrics for Prometheus"},
    {"output", 'o', "FILE",
     .doc = "Replace this file in one step, as node_exporter's textfile collector needs"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .doc = "Shows how well the cache works, and then all its counters, which include the reads "
           "that never reach it.",
};

static bool write_figures(const struct stats_arguments *arguments, json_t *figures)
{
    struct output output;
    if (!output_open(&output, arguments->output, NULL))
        return false;
    if (arguments->prometheus) {
        figures_print_metrics(output.stream, figures);
    } else if (arguments->json) {
        json_print(output.stream, figures, JSON_INDENT(2));
    } else {
        figures_print_summary(output.stream, figures);
        figures_print_table(output.stream, figures);
    }
    return output_close(&output, !ferror(output.stream));
}

int command_stats(struct invocation *invocation)
{
    struct stats_arguments arguments = {.output = STANDARD_OUTPUT};
    command_parse(invocation, &argp, &arguments);
    h5c_client *client = command_try_connect(invocation, RUNNING_DAEMON);
    json_t *figures = client ? figures_fetch(client) : NULL;
    if (client && !figures)
        fail_library();
    /* Write metrics even with no daemon: those of an earlier run would hide that it is down. */
    bool written = (figures || arguments.prometheus) && write_figures(&arguments, figures);
    int status = written && figures ? EXIT_SUCCESS : EXIT_FAILURE;
    json_decref(figures);
    return status;
}
