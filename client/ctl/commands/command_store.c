#include <inttypes.h>

#include "client/ctl/admin/store_status.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/tabulate.h"
#include "proto/util/text.h"

#define OPTION_CLEAR OPTION_OWN

struct store_arguments {
    bool clear, json;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    (void)value;
    struct store_arguments *arguments = state->input;
    if (key == OPTION_CLEAR)
        arguments->clear = true;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"clear", OPTION_CLEAR, .doc = "Empty it, and have the daemon forget your files"},
    {"json", OPTION_JSON, .doc = "Print a JSON object"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .doc = "Brings your part of the store up to date, and shows where it is and how full.\v"
           "The exit status is 1 if the store does not work.",
};

static void print_json(const struct store_status *status)
{
    json_t *object = allocated(json_object());
    if (*status->folder)
        json_put_name(object, "folder", "folder_bytes", status->folder);
    else
        json_put(object, "folder", json_null());
    json_put(object, "keeps_contents", json_boolean(status->keeps_contents));
    json_put(object, "files", json_from_unsigned(status->n_files));
    json_put(object, "bytes", json_from_unsigned(status->bytes));
    json_put(object, "max_bytes", json_from_unsigned(status->most_bytes));
    json_put(object, "error", *status->problem ? json_from_text(status->problem) : json_null());
    json_print(stdout, object, JSON_INDENT(2));
    json_decref(object);
}

static void print_text(const struct store_status *status)
{
    if (!*status->folder) {
        puts("The store is off.");
        return;
    }
    fputs("Folder  ", stdout);
    text_print(stdout, bytes_of_text(status->folder), "");
    printf("\nKeeps   %s\n",
           status->keeps_contents ? "layouts, listings and attributes" : "layouts");
    printf("Size    %s of %s, in %" PRIu64 " file%s\n",
           format_named("size_bytes", (double)status->bytes).text,
           format_named("size_bytes", (double)status->most_bytes).text, status->n_files,
           plural(status->n_files));
}

int command_store(struct invocation *invocation)
{
    struct store_arguments arguments = {0};
    command_parse(invocation, &argp, &arguments);
    struct store_status status;
    if (store_status_fetch(command_connect(invocation, ANY_DAEMON), arguments.clear, &status))
        return fail_library();
    (arguments.json ? print_json : print_text)(&status);
    return *status.problem ? fail("the store does not work: %s", status.problem) : EXIT_SUCCESS;
}
