/* Groups are entered once each, and only through hard links, so no other file is opened. */
#include "client/ctl/warm.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "client/ctl/command.h"
#include "h5ctools.h"
#include "proto/model/signature.h"

#define NAMES_PER_ROUND 1024

struct group {
    uint64_t address;
    struct group *prev, *next;
    char name[];
};

struct warmer {
    h5c_client *client;
    const char *path;
    struct warming result;
    bool has_given_up;
    void *seen;            /* a tsearch tree, which owns the groups */
    struct group *waiting; /* not yet listed */

    size_t n_names;
    struct preload names[NAMES_PER_ROUND];
    bool is_hard[NAMES_PER_ROUND];
};

static bool check(struct warmer *warmer, int rc)
{
    if (rc && !warmer->result.status) {
        warmer->result.status = rc;
        warmer->result.error = allocated(strdup(h5c_last_error()));
    }
    warmer->has_given_up |= rc && rc != H5C_ERR_CORRUPT && rc != H5C_ERR_UNSUPPORTED;
    return rc == H5C_OK;
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void add_group(struct warmer *warmer, const struct preload *found)
{
    size_t name_size = strlen(found->name) + 1;
    struct group *group = allocated(calloc(1, sizeof *group + name_size));
    group->address = found->address;
    memcpy(group->name, found->name, name_size);
    if (*(struct group **)allocated(tsearch(group, &warmer->seen, compare_groups)) == group)
        DL_APPEND(warmer->waiting, group);
    else
        free(group);
}

static void load_names(struct warmer *warmer)
{
    if (warmer->n_names > 0 && !warmer->has_given_up)
        check(warmer,
              tools_preload(warmer->client, warmer->path, warmer->names, warmer->n_names, true));
    for (size_t i = 0; i < warmer->n_names; i++) {
        const struct preload *found = &warmer->names[i];
        warmer->result.n_datasets += found->is_dataset && warmer->is_hard[i];
        if (found->is_group && warmer->is_hard[i])
            add_group(warmer, found);
        free((char *)found->name);
    }
    warmer->n_names = 0;
}

static void add_name(struct warmer *warmer, const char *parent, const char *name, bool is_hard)
{
    char *joined;
    if (asprintf(&joined, "%s/%s", strcmp(parent, "/") == 0 ? "" : parent, name) < 0)
        joined = NULL;
    warmer->is_hard[warmer->n_names] = is_hard;
    warmer->names[warmer->n_names++] = (struct preload){.name = allocated(joined)};
    if (warmer->n_names == NAMES_PER_ROUND)
        load_names(warmer);
}

static void list_next_group(struct warmer *warmer)
{
    struct group *group = warmer->waiting;
    DL_DELETE(warmer->waiting, group);
    h5c_listing *listing;
    const h5c_entry *entry;
    if (!check(warmer, h5c_list(warmer->client, warmer->path, group->name, H5C_BY_NAME, &listing)))
        return;
    while (!warmer->has_given_up && check(warmer, h5c_list_next(listing, &entry)) && entry)
        if (entry->link != H5C_USER_LINK)
            add_name(warmer, group->name, entry->name, entry->link == H5C_HARD_LINK);
    h5c_listing_free(listing);
}

/* Of a log that keeps growing, the daemon can only say that it changes. */
static bool lacks_signature(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char head[sizeof HDF5_SIGNATURE - 1];
    ssize_t n;
    for (uint64_t at = 0; (n = pread(fd, head, sizeof head, (off_t)at)) == sizeof head &&
                          memcmp(head, HDF5_SIGNATURE, sizeof head) != 0;)
        at = next_signature_offset(at);
    fd_close(&fd);
    return n >= 0 && n < (ssize_t)sizeof head;
}

struct warming warm_file(h5c_client *client, const char *path)
{
    struct warmer warmer = {.client = client, .path = path};
    add_name(&warmer, "/", "", true);
    while (warmer.n_names > 0) {
        load_names(&warmer);
        while (warmer.waiting && !warmer.has_given_up)
            list_next_group(&warmer);
    }
    tdestroy(warmer.seen, free);
    if (warmer.result.status == H5C_ERR_CHANGED && lacks_signature(path))
        warmer.result.status = H5C_ERR_NOT_HDF5;
    return warmer.result;
}
