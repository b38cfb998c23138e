/* Finds the files that a file names, as libhdf5 would in this process. Searches are not cached,
 * since a new file that comes earlier in the search order must take effect at once. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/src/meta/place.h"
#include "proto/util/text.h"

#define MOST_HOPS 16 /* as many links as libhdf5 follows */
#define ORIGIN "${ORIGIN}"

struct file_search {
    struct source *parent;
    const struct lookup *lookup;
    bool arrived;
    int status; /* the most informative failure so far */
    struct cause cause;
};

/* What precedes the last name in a path, with its slash. */
static struct bytes folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return (struct bytes){path, slash ? (size_t)(slash - path) + 1 : 0};
}

/* A prefix from the environment, in which ORIGIN stands for the parent's folder. */
static char *join_prefix(const struct source *parent, const char *prefix, const char *name)
{
    if (strncmp(prefix, ORIGIN, strlen(ORIGIN)) != 0)
        return path_join((struct bytes){prefix, strlen(prefix)}, name);
    struct bytes folder = folder_of(parent->file->path);
    char *path;
    return asprintf(&path, "%s%.*s%s/%s", folder.size ? "" : "./", (int)folder.size, folder.data,
                    prefix + strlen(ORIGIN), name) < 0
               ? NULL
               : path;
}

char *external_storage_path(const struct source *parent, const char *file)
{
    const char *prefix = secure_getenv("HDF5_EXTFILE_PREFIX");
    return prefix && *file != '/' ? join_prefix(parent, prefix, file) : strdup(file);
}

static int enter(struct source *source, void *context)
{
    struct file_search *state = context;
    struct object *object;
    int rc = object_get(object_query(source, state->lookup->name), &object);
    state->arrived = rc != H5C_ERR_NOT_HDF5;
    if (rc == H5C_OK)
        rc = with_place(source, state->lookup);
    object_release(object);
    return rc;
}

/* Takes over `path`, which is NULL if memory ran out. */
static int try_path(struct file_search *state, char *path)
{
    if (!path)
        return FAIL_NO_MEMORY();
    int rc = with_dependency(state->parent, path, enter, state);
    bool passed_over = !state->arrived && (rc == H5C_ERR_NO_FILE || rc == H5C_ERR_PERMISSION);
    /* Stop here: libhdf5 1.10 would go on, and silently use another file of the same name. */
    if (!state->arrived && rc == H5C_ERR_NOT_HDF5)
        set_cause("%s: %s", path, thread_cause()->text);
    if (passed_over && rc != H5C_ERR_NO_FILE && state->status == H5C_ERR_NO_FILE) {
        state->status = rc;
        set_cause("%s: %s", path, thread_cause()->text);
        state->cause = *thread_cause();
    }
    free(path);
    return passed_over ? STATUS_NOT_HERE : rc;
}

static int try_prefixes(struct file_search *state, enum search search, const char *name)
{
    const char *list = secure_getenv(search == SEARCH_LINK ? "HDF5_EXT_PREFIX" : "HDF5_VDS_PREFIX");
    int rc = STATUS_NOT_HERE;
    for (const char *next = list; rc == STATUS_NOT_HERE && next && *next; next += *next == ':') {
        struct bytes folder = {next, strcspn(next, ":")};
        if (folder.size > 0)
            rc = try_path(state, path_join(folder, name));
        next += folder.size;
    }
    /* libhdf5 then takes the whole value as one folder, colons and all. */
    if (rc == STATUS_NOT_HERE && search == SEARCH_VIRTUAL_SOURCE && list && *list &&
        strcmp(list, ".") != 0)
        rc = try_path(state, join_prefix(state->parent, list, name));
    return rc;
}

/* The file's real path. libhdf5 resolves symlinks at the open, so a held file uses that result. */
static char *resolve_links(const struct source *source)
{
    if (!source_is_held(source))
        return realpath(source->file->path, NULL);
    return source->pin->link_target ? strdup(source->pin->link_target) : NULL;
}

static int try_everywhere(struct file_search *state, enum search search, const char *name)
{
    const char *parent = state->parent->file->path;
    int rc = STATUS_NOT_HERE;
    if (*name == '/') {
        rc = try_path(state, strdup(name));
        name += folder_of(name).size;
    }
    if (rc == STATUS_NOT_HERE)
        rc = try_prefixes(state, search, name);
    if (rc == STATUS_NOT_HERE)
        rc = try_path(state, path_join(folder_of(parent), name));
    if (rc == STATUS_NOT_HERE)
        rc = try_path(state, strdup(name));
    char *resolved = rc == STATUS_NOT_HERE ? resolve_links(state->parent) : NULL;
    if (resolved)
        rc = try_path(state, path_join(folder_of(resolved), name));
    free(resolved);
    return rc == STATUS_NOT_HERE ? FAIL(state->status, "%s", state->cause.text) : rc;
}

int with_place_in(struct source *parent, enum search search, const char *file,
                  const struct lookup *lookup)
{
    struct file_search state;
    state.parent = parent;
    state.lookup = lookup;
    state.arrived = false;
    state.status = H5C_ERR_NO_FILE;
    snprintf(state.cause.text, sizeof state.cause.text, "no such file");

    int rc;
    if (parent->depth > 0 && source_is_held(parent)) {
        rc = FAIL_IN_DOUBT("it is more than one file away");
    } else if (parent->depth == MOST_HOPS) {
        rc = FAIL(search == SEARCH_LINK ? H5C_ERR_NO_DATASET : H5C_ERR_LIMIT,
                  "it takes more than %d steps from file to file, or they form a loop", MOST_HOPS);
    } else if (search == SEARCH_VIRTUAL_SOURCE && strcmp(file, ".") == 0) {
        parent->depth++;
        rc = with_place(parent, lookup);
        parent->depth--;
    } else {
        rc = try_everywhere(&state, search, file);
    }
    if (rc < 0)
        set_cause("%s %s in %s: %s", search == SEARCH_LINK ? "it links to" : "its source",
                  lookup->name, file, thread_cause()->text);
    return rc;
}
