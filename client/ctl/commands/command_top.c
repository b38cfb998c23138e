#include "client/ctl/admin/activity.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/terminal.h"
#include "proto/util/threads.h"

#define DEFAULT_INTERVAL (2 * SECOND)
#define DEFAULT_FILES 20
#define FILES_ON_SCREEN 256

#define OPTION_FILES OPTION_OWN

struct top_arguments {
    int64_t interval;
    uint64_t n_iterations, n_files;
    bool batch, json;
};

static int64_t parse_interval(const struct argp_state *state, const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (end[*end == 's'] || !(seconds >= 0.01 && seconds <= 86400))
        fail_usage(state, "--interval takes seconds from 0.01 to 86400, not '%s'", text);
    return (int64_t)(seconds * SECOND);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct top_arguments *arguments = state->input;
    if (key == 'b')
        arguments->batch = true;
    else if (key == OPTION_JSON)
        arguments->batch = arguments->json = true;
    else if (key == 'd')
        arguments->interval = parse_interval(state, value);
    else if (key == 'n')
        arguments->n_iterations = parse_count(state, "--iterations", value, INT32_MAX);
    else if (key == OPTION_FILES)
        arguments->n_files = parse_count(state, "--files", value, INT32_MAX);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"interval", 'd', "SECONDS", .doc = "Default: 2"},
    {"iterations", 'n', "N", .doc = "Stop after N intervals"},
    {"files", OPTION_FILES, "N",
     .doc = "Show the N hottest files (default: 20, or what fits the screen)"},
    {"batch", 'b', .doc = "Print plain text, as when not on a terminal"},
    {"json", OPTION_JSON, .doc = "Print a line of JSON for each interval"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .doc = "Shows live rates, the busiest clients and the hottest files. ? explains them, and q "
           "quits.",
};

static void show_until(const json_t *report, int64_t deadline)
{
    do {
        size_t width, height;
        struct memory_text text;
        screen_size(&width, &height);
        FILE *stream = memory_text_open(&text);
        if (screen_wants_help()) {
            activity_print_help(stream);
        } else {
            activity_print(stream, report, width, height - (height > 0));
            fputs("? help   q quit\n", stream);
        }
        screen_show(memory_text_get(&text));
        memory_text_close(&text);
        screen_wait(deadline);
    } while (monotonic_ns() < deadline && !screen_is_over(NULL));
}

static void print_report(const json_t *report, bool as_json)
{
    if (as_json) {
        json_print(stdout, report, JSON_COMPACT);
    } else {
        activity_print(stdout, report, SIZE_MAX, SIZE_MAX);
        putchar('\n');
    }
    fflush(stdout);
}

/* False if a library call failed. */
static bool watch(h5c_client *client, const struct top_arguments *arguments, bool on_screen)
{
    size_t n_files = on_screen ? FILES_ON_SCREEN : DEFAULT_FILES;
    struct activity activity = {0};
    bool answers = true;
    for (uint64_t i = 0; i <= arguments->n_iterations && !ferror(stdout); i++) {
        json_t *report =
            activity_sample(&activity, client, arguments->n_files ? arguments->n_files : n_files);
        answers = report;
        if (!answers)
            break;
        bool is_last = i == arguments->n_iterations;
        if (on_screen)
            show_until(report, monotonic_ns() + arguments->interval);
        else if (i > 0)
            print_report(report, arguments->json);
        json_decref(report);
        if (screen_is_over(NULL))
            break;
        if (!on_screen && !is_last && !ferror(stdout))
            sleep_ns(arguments->interval);
    }
    activity_deinit(&activity);
    return answers || screen_is_over(NULL);
}

int command_top(struct invocation *invocation)
{
    struct top_arguments arguments = {.interval = DEFAULT_INTERVAL, .n_iterations = UINT64_MAX};
    command_parse(invocation, &argp, &arguments);
    invocation->interrupted = screen_is_over;
    h5c_client *client = command_connect(invocation, RUNNING_DAEMON);
    bool watched = watch(client, &arguments, !arguments.batch && screen_open());
    screen_close();
    return watched ? EXIT_SUCCESS : fail_library();
}
