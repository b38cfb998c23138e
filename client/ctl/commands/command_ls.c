#include "client/ctl/commands/command.h"
#include "client/ctl/format/ls_format.h"

struct ls_arguments {
    const char *file, *name;
    bool recursive, json;
};

struct lister {
    h5c_client *client;
    struct ls_format format;
    bool has_lost_daemon;
    int status;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct ls_arguments *arguments = state->input;
    if (key == 'r')
        arguments->recursive = true;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == ARGP_KEY_ARG && arguments->name)
        fail_usage(state, "unexpected '%s': put a name with spaces in quotes", value);
    else if (key == ARGP_KEY_ARG)
        *(arguments->file ? &arguments->name : &arguments->file) = value;
    else if (key == ARGP_KEY_END && !arguments->file)
        fail_usage(state, "name a file");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option options[] = {
    {"recursive", 'r', .doc = "List the groups below it too"},
    {"json", OPTION_JSON, .doc = "Print a JSON array, with attributes in full"},
    {0},
};

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "FILE [NAME]",
    .doc = "Describes an object (default: the root group) and, for a group, what it holds.",
};

/* Reports a failure that leaves names out. Losing the daemon also ends the listing. */
static void note_failure(struct lister *lister, int rc, const char *error, bool omits_names)
{
    bool is_lost = rc == H5C_ERR_NO_DAEMON || rc == H5C_ERR_TIMEOUT;
    lister->has_lost_daemon |= is_lost;
    if (is_lost || (rc && omits_names))
        lister->status = fail("%s", error);
}

static bool goes_on(const struct lister *lister)
{
    return !lister->has_lost_daemon && !ferror(stdout);
}

static void show_attribute(struct lister *lister, const h5c_info *owner, const char *name)
{
    h5c_request request = {
        .file = owner->file, .dataset = owner->name, .attribute = name, .flags = ARRAY_READ_FLAGS};
    int rc = h5c_read(lister->client, &request);
    note_failure(lister, rc, h5c_last_error(), false);
    lister->format.attribute(&lister->format, name, rc ? NULL : &request, h5c_last_error());
    h5c_release(&request);
}

static void show_attributes(struct lister *lister, const h5c_info *owner)
{
    h5c_listing *listing;
    const h5c_entry *entry;
    int rc = h5c_list(lister->client, owner->file, owner->name, H5C_ATTRIBUTES, &listing);
    while (rc == H5C_OK && goes_on(lister) && !(rc = h5c_list_next(listing, &entry)) && entry)
        show_attribute(lister, owner, entry->name);
    note_failure(lister, rc, h5c_last_error(), false);
    if (rc)
        lister->format.attribute(&lister->format, NULL, NULL, h5c_last_error());
    h5c_listing_free(listing);
}

static void show_step(struct lister *lister, const struct traversal_step *step)
{
    bool is_shown = step->path && (step->info || step->entry);
    note_failure(lister, step->status, step->error, step->omits_names || !is_shown);
    if (!is_shown)
        return;
    lister->format.begin(&lister->format, step);
    if (step->info && goes_on(lister))
        show_attributes(lister, step->info);
    if (lister->format.end)
        lister->format.end(&lister->format);
}

int command_ls(struct invocation *invocation)
{
    struct ls_arguments arguments = {0};
    command_parse(invocation, &argp, &arguments);
    invocation->layout_cache_bytes = ONE_PASS_CACHE_BYTES;
    struct lister lister = {.client = command_connect(invocation, ANY_DAEMON),
                            .format = arguments.json ? ls_json : ls_table};
    const char *name = arguments.name && *arguments.name ? arguments.name : "/";
    char *path = string_printf("/%s", name + strspn(name, "/"));
    for (char *end = strchr(path, '\0'); end > path + 1 && end[-1] == '/';)
        *--end = '\0';
    enum traversal_mode mode = arguments.recursive ? TRAVERSE_LINKS : TRAVERSE_CHILDREN;
    struct traversal *traversal =
        allocated(tools_traverse(lister.client, arguments.file, name, path, mode));
    for (const struct traversal_step *step;
         goes_on(&lister) && (step = tools_traversal_next(traversal));)
        show_step(&lister, step);
    fputs(lister.format.closing ? lister.format.closing : "", stdout);
    tools_traversal_free(traversal);
    free(path);
    return lister.status;
}
