#include "client/ctl/admin/daemon_figures.h"
#include "client/ctl/admin/path_list.h"
#include "client/ctl/admin/store_status.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/format/json_value.h"
#include "client/ctl/format/tabulate.h"

#define JOBS_PER_WORKER 2
#define MOST_JOBS 256

struct warm_arguments {
    const char **paths, **lists; /* each ends with NULL */
    size_t n_paths, n_lists, n_jobs;
    bool nul_ended, json;
};

struct warm_totals {
    size_t n_warmed, n_datasets, n_passed_over, n_failed, n_untried;
    bool store_overflowed;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct warm_arguments *arguments = state->input;
    if (key == '0')
        arguments->nul_ended = true;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == 'j')
        arguments->n_jobs = parse_count(state, "--jobs", value, MOST_JOBS);
    else if (key == 'l' || (key == ARGP_KEY_ARG && strcmp(value, "-") == 0))
        arguments->lists[arguments->n_lists++] = value;
    else if (key == ARGP_KEY_ARG)
        arguments->paths[arguments->n_paths++] = value;
    else if (key == ARGP_KEY_END && arguments->n_paths + arguments->n_lists == 0)
        fail_usage(state, "name a file, a folder or a --list");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"list", 'l', "FILE", .doc = "Take paths from the lines of this file; - is standard input"},
    {"null", '0', .doc = "Listed paths end in NULs, as from find -print0"},
    {"jobs", 'j', "N", .doc = "Files to load at once (default: two for each worker)"},
    {"json", OPTION_JSON, .doc = "Print the outcome as a JSON object"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "[FILE|FOLDER|-]...",
    .doc =
        "Has the daemon open files and learn what they hold, ahead of a job, and fills the store.\v"
        "Folders are searched to any depth, and files in them that are not HDF5 are passed "
        "over. The exit status is 1 if any other file could not be loaded in full.",
};

static bool fill_queue(warm_queue *queue, const struct warm_arguments *arguments)
{
    for (const char **path = arguments->paths; *path; path++)
        warm_queue_add(queue, *path);
    for (const char **list = arguments->lists; *list; list++)
        if (!path_list_read(*list, arguments->nul_ended, queue))
            return false;
    if (queue->count == 0)
        fail("note: the lists and folders hold no files");
    return true;
}

static struct warm_totals report_failures(const warm_queue *queue, json_t *errors)
{
    struct warm_totals totals = {0};
    for (size_t i = 0; i < queue->count; i++) {
        const struct warm_item *item = &queue->items[i];
        int status = item->status;
        totals.n_datasets += item->n_datasets;
        if (!item->was_tried) {
            totals.n_untried++;
        } else if (status == H5C_OK) {
            totals.n_warmed++;
        } else if (!item->was_named && (status == H5C_ERR_NOT_HDF5 || status == H5C_ERR_NO_FILE)) {
            totals.n_passed_over++;
        } else {
            totals.n_failed++;
            fail("%s", item->error);
            json_t *error = allocated(json_object());
            json_put_name(error, "path", "path_bytes", item->path);
            json_put(error, "error", json_from_text(item->error));
            json_push(errors, error);
        }
    }
    if (totals.n_untried > 0)
        fail("the daemon was lost with %zu file%s to go", totals.n_untried,
             plural(totals.n_untried));
    return totals;
}

static void print_totals(const struct warm_totals *totals, double seconds)
{
    printf("Warmed %zu file%s with %zu dataset%s in %s", totals->n_warmed, plural(totals->n_warmed),
           totals->n_datasets, plural(totals->n_datasets), format_seconds(seconds).text);
    if (totals->n_passed_over > 0)
        printf("; passed over %zu that %s not HDF5", totals->n_passed_over,
               totals->n_passed_over == 1 ? "is" : "are");
    if (totals->n_failed > 0)
        printf("; %zu failed", totals->n_failed);
    puts(".");
}

static void print_json(const struct warm_totals *totals, double seconds, double n_dropped,
                       json_t *errors)
{
    json_t *outcome = allocated(json_object());
    json_put(outcome, "files", json_from_unsigned(totals->n_warmed));
    json_put(outcome, "datasets", json_from_unsigned(totals->n_datasets));
    json_put(outcome, "passed_over", json_from_unsigned(totals->n_passed_over));
    json_put(outcome, "failed", json_from_unsigned(totals->n_failed + totals->n_untried));
    json_put(outcome, "layout_evictions", json_integer((json_int_t)n_dropped));
    json_put(outcome, "store_overflowed", json_boolean(totals->store_overflowed));
    json_put(outcome, "seconds", json_real(seconds));
    json_put(outcome, "errors", json_incref(errors));
    json_print(stdout, outcome, JSON_INDENT(2));
    json_decref(outcome);
}

/* Returns whether the store overflowed. A store that fails costs only speed, so that is a note. */
static bool fill_store(h5c_client *client, const struct store_status *before)
{
    struct store_status after;
    int rc = store_status_fetch(client, false, &after);
    if (rc == H5C_ERR_TIMEOUT || (rc == H5C_OK && *after.problem))
        fail("note: the store may lack some of this: %s", rc ? h5c_last_error() : after.problem);
    if (rc || !*after.folder || after.written_bytes < before->written_bytes) /* a new daemon */
        return false;
    /* The oldest files go first, so new records were lost only if more went than was there. */
    uint64_t dropped = after.dropped_bytes - before->dropped_bytes;
    bool lacks_memory =
        after.refused_bytes > before->refused_bytes ||
        MIN(after.written_bytes - before->written_bytes, after.bytes) > after.usable_bytes;
    if (lacks_memory || dropped > before->bytes)
        fail("note: this did not all fit into the store, so some files will be opened again: raise "
             "%s",
             lacks_memory ? "--memory" : "--store-size");
    else if (dropped > 0)
        fail("note: the store is full, and dropped its oldest %s",
             format_named("size_bytes", (double)dropped).text);
    return lacks_memory || dropped > before->bytes;
}

static int warm_all(h5c_client *client, warm_queue *queue, const struct warm_arguments *arguments)
{
    json_t *before = figures_fetch(client);
    if (!before)
        return fail_library();
    double usual_jobs = JOBS_PER_WORKER * MAX(figure(before, "workers"), 2);
    int64_t started_at = monotonic_ns();
    /* The daemon loads the store first, so that it writes only what the store lacks. */
    struct store_status store = {0};
    store_status_fetch(client, false, &store);
    warm_queue_run(queue, client,
                   arguments->n_jobs ? arguments->n_jobs : (size_t)MIN(usual_jobs, MOST_JOBS));
    bool store_overflowed = fill_store(client, &store);
    double seconds = (double)(monotonic_ns() - started_at) / SECOND;

    json_t *after = figures_fetch(client), *errors = allocated(json_array());
    double n_dropped = figure(after, "layout_evictions") - figure(before, "layout_evictions");
    struct warm_totals totals = report_failures(queue, errors);
    totals.store_overflowed = store_overflowed;
    if (n_dropped > 0)
        fail("note: the daemon dropped %.0f cached answers meanwhile, for lack of --memory",
             n_dropped);
    if (arguments->json)
        print_json(&totals, seconds, MAX(n_dropped, 0), errors);
    else
        print_totals(&totals, seconds);
    json_decref(errors);
    json_decref(after);
    json_decref(before);
    return totals.n_failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_warm(struct invocation *invocation)
{
    struct warm_arguments arguments = {.paths = allocated(calloc(invocation->argc, sizeof(char *))),
                                       .lists =
                                           allocated(calloc(invocation->argc, sizeof(char *)))};
    command_parse(invocation, &argp, &arguments);
    invocation->layout_cache_bytes = ONE_PASS_CACHE_BYTES;
    warm_queue queue = {0};
    int status = fill_queue(&queue, &arguments)
                     ? warm_all(command_connect(invocation, ANY_DAEMON), &queue, &arguments)
                     : EXIT_FAILURE;
    warm_queue_deinit(&queue);
    free(arguments.paths);
    free(arguments.lists);
    return status;
}
