#include "client/ctl/admin/daemon_lists.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/tabulate.h"

enum order {
    BY_PATH,
    BY_MEMORY,
    BY_HITS,
    BY_AGE,
    BY_IDLE,
};

struct files_arguments {
    enum order order;
    bool all, reverse, json;
};

static enum order parse_order(const struct argp_state *state, const char *word)
{
    static const char *const names[] = {"path", "memory", "hits", "age", "idle"};
    for (size_t i = 0; i < LENGTH(names); i++)
        if (strcasecmp(word, names[i]) == 0)
            return (enum order)i;
    fail_usage(state, "--sort takes path, memory, hits, age or idle, not '%s'", word);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct files_arguments *arguments = state->input;
    if (key == 'a')
        arguments->all = true;
    else if (key == 'r')
        arguments->reverse = true;
    else if (key == 's')
        arguments->order = parse_order(state, value);
    else if (key == OPTION_JSON)
        arguments->json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"all", 'a', .doc = "Also list closed files whose layouts are cached"},
    {"sort", 's', "KEY",
     .doc = "By path (the default), or largest first by memory, hits, age or idle"},
    {"reverse", 'r', .doc = "Reverse the order"},
    {"json", OPTION_JSON, .doc = "Print a JSON array"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .doc = "Lists the files that the daemon has open, with their memory, hits and age.",
};

static double sort_key(const struct known_file *file, enum order order)
{
    const double keys[] = {[BY_MEMORY] = (double)file->memory,
                           [BY_HITS] = (double)file->hits,
                           [BY_AGE] = file->age,
                           [BY_IDLE] = file->idle};
    return keys[order];
}

static int compare_files(const void *left, const void *right, void *context)
{
    const struct files_arguments *arguments = context;
    const struct known_file *a = arguments->reverse ? right : left;
    const struct known_file *b = arguments->reverse ? left : right;
    double excess = sort_key(a, arguments->order) - sort_key(b, arguments->order);
    return excess > 0 ? -1 : excess < 0 ? 1 : strcmp(a->path, b->path);
}

static void print_total(const known_files *files)
{
    uint64_t memory = 0, hits = 0;
    for (size_t i = 0; i < files->count; i++) {
        memory += files->items[i].memory;
        hits += files->items[i].hits;
    }
    printf("Total: %zu file%s, %s, %ju hit%s\n", files->count, plural(files->count),
           format_named("memory_bytes", (double)memory).text, (uintmax_t)hits, plural(hits));
}

static void print_files(known_files *files, struct files_arguments *arguments)
{
    static const struct text_column columns[] = {
        {"MEMORY", "memory_bytes", 10},
        {"HITS", "hits", 10},
        {"AGE", "age_seconds", 9},
        {"IDLE", "idle_seconds", 9},
        {"WORKERS", "workers", 7},
        {"USER", "user", -8},
        {"PATH", "path", 0},
        {0},
    };
    qsort_r(files->items, files->count, sizeof *files->items, compare_files, arguments);
    json_t *rows = allocated(json_array());
    for (size_t i = 0; i < files->count; i++)
        json_push(rows, json_from_known_file(&files->items[i]));
    if (arguments->json) {
        json_print(stdout, rows, JSON_INDENT(2));
    } else {
        columns_print(stdout, columns, rows, SIZE_MAX, SIZE_MAX);
        print_total(files);
    }
    json_decref(rows);
}

int command_files(struct invocation *invocation)
{
    struct files_arguments arguments = {0};
    command_parse(invocation, &argp, &arguments);
    h5c_client *client = command_connect(invocation, RUNNING_DAEMON);
    known_files files;
    int status = EXIT_SUCCESS;
    if (known_files_fetch(client, arguments.all ? FILES_KNOWN : FILES_OPEN, &files) == H5C_OK)
        print_files(&files, &arguments);
    else
        status = fail_library();
    known_files_deinit(&files);
    return status;
}
