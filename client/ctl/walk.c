/*
 * The open groups are a list on the heap, each with one page of its links. Only groups that were
 * entered are remembered. A group behind a link within its file waits until the end, so that it is
 * listed under its own name if the walk comes by that.
 */
#include "client/ctl/walk.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "client/ctl/command.h"
#include "proto/util/table.h"

struct group {
    struct table_entry entry;
    uint64_t identity[3];
    const struct group *parent; /* NULL if `name` is a whole path */
    char name[];
};

struct frame {
    struct frame *next, *prev;
    char *path;
    h5c_info *info;
    h5c_listing *listing;
    const struct group *group;
};

struct walker {
    h5c_client *client;
    struct visitor *visitor;
    bool recursive, has_lost_daemon;
    int status;
    struct table entered;
    struct frame *open, *waiting;
};

static char *join(const char *parent, const char *name)
{
    size_t length = strlen(parent);
    char *path = allocated(malloc(length + strlen(name) + 2));
    stpcpy(stpcpy(stpcpy(path, parent), length && parent[length - 1] == '/' ? "" : "/"), name);
    return path;
}

static char *path_of(const struct group *group)
{
    size_t size = 0;
    for (const struct group *step = group; step; step = step->parent)
        size += strlen(step->name) + 1;
    char *path = allocated(calloc(1, size + 1)), *start = path + size;
    for (const struct group *step = group; step; step = step->parent) {
        size_t length = strlen(step->name);
        if (step != group && step->name[length - 1] != '/')
            *--start = '/';
        start = memcpy(start - length, step->name, length);
    }
    return memmove(path, start, strlen(start) + 1);
}

static struct frame *frame_new(char *path)
{
    struct frame *frame = allocated(calloc(1, sizeof *frame));
    frame->path = path;
    return frame;
}

static void frame_free(struct frame *frame)
{
    h5c_listing_free(frame->listing);
    h5c_info_free(frame->info);
    free(frame->path);
    free(frame);
}

static bool goes_on(const struct walker *walker)
{
    return !walker->has_lost_daemon && !ferror(stdout);
}

/* The message for a failure, or NULL. Without a daemon, every further name would fail alike. */
static const char *check(struct walker *walker, int rc)
{
    if (rc == H5C_ERR_NO_DAEMON || rc == H5C_ERR_TIMEOUT) {
        walker->has_lost_daemon = true;
        walker->status = fail_library();
    }
    return rc ? h5c_last_error() : NULL;
}

/* As check, for a failure that leaves names out. */
static const char *check_listing(struct walker *walker, int rc)
{
    const char *error = check(walker, rc);
    if (error && !walker->has_lost_daemon)
        walker->status = fail_library();
    return error;
}

static void visit_attribute(struct walker *walker, const h5c_info *owner, const char *name)
{
    h5c_request request = {
        .file = owner->file, .dataset = owner->name, .attribute = name, .flags = ARRAY_READ_FLAGS};
    const char *error = check(walker, h5c_read(walker->client, &request));
    struct array value;
    if (!error)
        value = array_from_result(&request);
    walker->visitor->attribute(walker->visitor,
                               &(struct attribute){name, error ? NULL : &value, error});
    h5c_release(&request);
}

static void visit_attributes(struct walker *walker, const h5c_info *owner)
{
    h5c_listing *listing;
    const h5c_entry *entry;
    int rc = h5c_list(walker->client, owner->file, owner->name, H5C_ATTRIBUTES, &listing);
    while (rc == H5C_OK && goes_on(walker) && !(rc = h5c_list_next(listing, &entry)) && entry)
        visit_attribute(walker, owner, entry->name);
    if (rc)
        walker->visitor->attribute(walker->visitor,
                                   &(struct attribute){.error = check(walker, rc)});
    h5c_listing_free(listing);
}

static void visit(struct walker *walker, const struct item *item)
{
    walker->visitor->item(walker->visitor, item);
    if (item->info && goes_on(walker))
        visit_attributes(walker, item->info);
    if (walker->visitor->end_item)
        walker->visitor->end_item(walker->visitor);
}

static bool has_links(const h5c_info *info)
{
    return info && info->kind == H5C_GROUP && info->n_links > 0;
}

static const struct group *find_entered(const struct walker *walker, const h5c_info *info)
{
    struct table_entry *entry = table_find(&walker->entered, info->identity, sizeof info->identity);
    return entry ? CONTAINER_OF(entry, struct group, entry) : NULL;
}

/* Starts to list a group. Returns why that failed, or NULL. */
static const char *enter(struct walker *walker, struct frame *frame, const struct group *parent,
                         const char *name)
{
    const h5c_info *info = frame->info;
    int rc = h5c_list(walker->client, info->file, info->name, H5C_BY_NAME, &frame->listing);
    if (rc)
        return check_listing(walker, rc);
    size_t name_size = strlen(name) + 1;
    struct group *group = allocated(calloc(1, sizeof *group + name_size));
    memcpy(group->identity, info->identity, sizeof group->identity);
    memcpy(group->name, name, name_size);
    group->parent = parent;
    bool added = table_add(&walker->entered, &group->entry, group->identity, sizeof info->identity);
    frame->group = allocated(added ? group : NULL);
    return NULL;
}

static void push_if_entered(struct walker *walker, struct frame *frame)
{
    if (frame->listing)
        LL_PREPEND(walker->open, frame);
    else
        frame_free(frame);
}

static bool in_same_file(const h5c_info *a, const h5c_info *b)
{
    return a->identity[0] == b->identity[0] && a->identity[1] == b->identity[1];
}

/* libhdf5 follows only 16 links in one name, so go by where the parent and the target really are.
 */
static int describe_child(h5c_client *client, const h5c_info *parent, const h5c_entry *entry,
                          h5c_info **info)
{
    const char *last = entry->link == H5C_SOFT_LINK ? entry->target : entry->name;
    char *name = join(*last == '/' ? "/" : parent->name, last + strspn(last, "/"));
    int rc = h5c_describe(client, parent->file, name, info);
    free(name);
    return rc;
}

static void visit_child(struct walker *walker, const struct frame *parent, const h5c_entry *entry)
{
    struct frame *frame = frame_new(join(parent->path, entry->name));
    int rc = describe_child(walker->client, parent->info, entry, &frame->info);
    struct item item = {frame->path, entry, frame->info, check(walker, rc), NULL};

    bool descends = walker->recursive && has_links(frame->info);
    const struct group *earlier = descends ? find_entered(walker, frame->info) : NULL;
    char *same_as = earlier ? path_of(earlier) : NULL;
    bool waits = descends && !earlier && entry->link != H5C_HARD_LINK &&
                 in_same_file(parent->info, frame->info);
    if (descends && !earlier && !waits)
        item.error = enter(walker, frame, parent->group, entry->name);
    item.same_as = same_as;
    visit(walker, &item);
    free(same_as);
    if (waits)
        DL_APPEND(walker->waiting, frame);
    else
        push_if_entered(walker, frame);
}

static void step(struct walker *walker)
{
    struct frame *frame = walker->open;
    const h5c_entry *entry = NULL;
    if (goes_on(walker))
        check_listing(walker, h5c_list_next(frame->listing, &entry));
    if (entry) {
        visit_child(walker, frame, entry);
    } else {
        walker->open = frame->next;
        frame_free(frame);
    }
}

static void resume_waiting(struct walker *walker)
{
    struct frame *frame = walker->waiting;
    DL_DELETE(walker->waiting, frame);
    if (goes_on(walker) && !find_entered(walker, frame->info))
        enter(walker, frame, NULL, frame->path);
    push_if_entered(walker, frame);
}

static void forget_groups(struct table *entered)
{
    while (entered->first) {
        struct group *group = CONTAINER_OF(entered->first, struct group, entry);
        table_remove(entered, &group->entry);
        free(group);
    }
}

int walk(h5c_client *client, const char *file, const char *name, bool recursive,
         struct visitor *visitor)
{
    h5c_info *info;
    if (h5c_describe(client, file, name, &info) != H5C_OK)
        return fail_library();
    struct walker walker = {.client = client, .visitor = visitor, .recursive = recursive};
    struct frame *start = frame_new(join("/", name + strspn(name, "/")));
    for (char *end = strchr(start->path, '\0'); end > start->path + 1 && end[-1] == '/';)
        *--end = '\0';
    start->info = info;
    const char *error = has_links(info) ? enter(&walker, start, NULL, start->path) : NULL;
    visit(&walker, &(struct item){.path = start->path, .info = info, .error = error});
    push_if_entered(&walker, start);
    while (walker.open || walker.waiting)
        (walker.open ? step : resume_waiting)(&walker);
    forget_groups(&walker.entered);
    return walker.status;
}
