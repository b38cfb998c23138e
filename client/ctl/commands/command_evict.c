#include "client/ctl/admin/evict_targets.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/tabulate.h"
#include "h5ctools.h"
#include "proto/util/text.h"

#define FILES_SHOWN_PER_HOLDER 5

struct evict_arguments {
    VECTOR(const char *) paths;
    bool all, json;
};

struct evicted_counts {
    uint64_t n_closed, n_forgotten;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct evict_arguments *arguments = state->input;
    if (key == 'a')
        arguments->all = true;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == ARGP_KEY_ARG && !*value)
        fail_usage(state, "a path is empty");
    else if (key == ARGP_KEY_ARG)
        PUSH(&arguments->paths, value);
    else if (key == ARGP_KEY_END && arguments->all == (arguments->paths.count > 0))
        fail_usage(state, "name files and folders, or else --all");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"all", 'a', .doc = "Evict every file"},
    {"json", OPTION_JSON, .doc = "Print the outcome as a JSON object"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "FILE|FOLDER...\n--all",
    .doc = "Has the daemon close files and forget their layouts. Returns once it holds nothing "
           "there, and names the readers that still do.",
};

static void add_counts(struct cursor *values, void *context)
{
    struct evicted_counts *eviction = context;
    eviction->n_closed += decode_uint(values, INT64_MAX);
    eviction->n_forgotten += decode_uint(values, INT64_MAX);
}

/* If `files` is NULL, evicts every file. */
static int ask_to_evict(h5c_client *client, const struct file_id *files, size_t n_files,
                        struct evicted_counts *eviction)
{
    struct buffer argument = {0};
    if (files)
        encode_array(&argument, n_files);
    else
        encode_nil(&argument);
    for (size_t i = 0; files && i < n_files; i++)
        encode_uints(&argument, (uint64_t[]){files[i].device, files[i].inode}, 2);
    require_memory(!argument.failed);
    int rc = tools_control(client, OP_EVICT, buffer_bytes(&argument), add_counts, eviction);
    buffer_deinit(&argument);
    return rc;
}

static int evict_some(h5c_client *client, const known_files *files,
                      const struct evict_targets *targets, struct evicted_counts *eviction)
{
    VECTOR(struct file_id) chosen = {0};
    for (size_t i = 0; i < files->count; i++) {
        const struct known_file *file = &files->items[i];
        if (targets_cover(targets, file->id, file->path) ||
            targets_may_cover(targets, file->id, file->path))
            PUSH(&chosen, file->id);
    }
    int rc = H5C_OK;
    for (size_t at = 0; rc == H5C_OK && at < chosen.count; at += EVICT_MAX_FILES)
        rc = ask_to_evict(client, chosen.items + at, MIN(chosen.count - at, EVICT_MAX_FILES),
                          eviction);
    vector_deinit(&chosen);
    return rc;
}

static void print_holder(const json_t *holder)
{
    const json_t *files = json_object_get(holder, "files");
    const char *command = json_string_value(json_object_get(holder, "command"));
    size_t n_files = json_array_size(files);
    printf("Reader %" JSON_INTEGER_FORMAT " (", json_integer_value(json_object_get(holder, "pid")));
    text_print(stdout, bytes_of_text(command ? command : "?"), "");
    if (json_is_null(files))
        puts(") may hold some: its descriptors cannot be seen from here.");
    else
        printf(") still holds %zu file%s:\n", n_files, plural(n_files));
    for (size_t i = 0; i < MIN(n_files, FILES_SHOWN_PER_HOLDER); i++)
        print_line("  ", json_string_value(json_array_get(files, i)));
    if (n_files > FILES_SHOWN_PER_HOLDER)
        printf("  and %zu more, which --json lists\n", n_files - FILES_SHOWN_PER_HOLDER);
}

static void print_outcome(const struct evicted_counts *eviction, json_t *holders, bool as_json)
{
    if (as_json) {
        json_t *outcome =
            allocated(json_pack("{sIsIsO}", "evicted", (json_int_t)eviction->n_forgotten, "closed",
                                (json_int_t)eviction->n_closed, "holders", holders));
        json_print(stdout, outcome, JSON_INDENT(2));
        json_decref(outcome);
        return;
    }
    printf("Evicted %ju file%s (%ju open).\n", (uintmax_t)eviction->n_forgotten,
           plural(eviction->n_forgotten), (uintmax_t)eviction->n_closed);
    for (size_t i = 0; i < json_array_size(holders); i++)
        print_holder(json_array_get(holders, i));
}

static int evict(h5c_client *client, struct evict_targets *targets,
                 const struct evict_arguments *arguments)
{
    known_files files;
    known_clients clients = {0};
    struct evicted_counts eviction = {0};
    int rc = known_files_fetch(client, FILES_KNOWN, &files);
    for (size_t i = 0; arguments->all && i < files.count; i++)
        targets_add_id(targets, files.items[i].id);
    if (rc == H5C_OK)
        rc = arguments->all ? ask_to_evict(client, NULL, 0, &eviction)
                            : evict_some(client, &files, targets, &eviction);
    if (rc == H5C_OK)
        rc = known_clients_fetch(client, &clients);
    if (rc == H5C_OK) {
        json_t *holders = holders_find(&clients, targets);
        print_outcome(&eviction, holders, arguments->json);
        json_decref(holders);
    }
    vector_deinit(&clients);
    known_files_deinit(&files);
    return rc ? fail_library() : EXIT_SUCCESS;
}

/* A missing path is not an error, so that `rm` followed by `evict` always succeeds. */
static bool add_targets(struct evict_targets *targets, const struct evict_arguments *arguments)
{
    bool complete = true;
    for (size_t i = 0; i < arguments->paths.count; i++) {
        int error = targets_add_path(targets, arguments->paths.items[i]);
        if (error == ENOENT)
            fail("note: %s does not exist, and is taken to be deleted", arguments->paths.items[i]);
        else if (error)
            fail("%s: %s", arguments->paths.items[i], strerror(error));
        complete &= !error || error == ENOENT;
    }
    return complete;
}

int command_evict(struct invocation *invocation)
{
    struct evict_arguments arguments = {0};
    command_parse(invocation, &argp, &arguments);
    struct evict_targets targets = {0};
    h5c_client *client = command_connect(invocation, RUNNING_DAEMON);
    bool complete = add_targets(&targets, &arguments);
    int status = evict(client, &targets, &arguments);
    targets_deinit(&targets);
    vector_deinit(&arguments.paths);
    return complete ? status : EXIT_FAILURE;
}
