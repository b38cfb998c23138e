/*
 * The traversal of a tree, on top of the public calls. The groups being listed form a stack on the
 * heap, each with one batch of its links, which the daemon is asked about together. No group is
 * listed twice, so cycles end. TRAVERSE_LINKS puts off a group that is behind a link within its
 * file, since that may yet turn up under its own name.
 */
#include "h5ctools.h"

#include <search.h>
#include <sys/queue.h>

#include "proto/util/text.h"
#include "proto/util/vector.h"

#define BATCH_NAMES 1024

/* A link owns its strings. One with a status records a failed listing, and ends its batch. */
struct traversal_link {
    char *path, *error;
    h5c_entry entry;       /* without a name where the traversal starts */
    struct preload target; /* what to ask about */
    int status;
};

struct traversal_group {
    STAILQ_ENTRY(traversal_group) in_list;
    char *path, *file, *name;
    uint64_t identity[3];
    h5c_listing *listing; /* NULL before its start and after its end */
    VECTOR(struct traversal_link) batch;
    size_t n_taken;
};

struct traversal_seen {
    uint64_t identity[3];
    char path[];
};

struct traversal {
    h5c_client *client;
    enum traversal_mode mode;
    STAILQ_HEAD(traversal_groups, traversal_group) stack, queue;
    void *seen; /* a tsearch tree */
    struct traversal_step step;
    bool out_of_memory;
};

static void *checked(struct traversal *traversal, void *allocation)
{
    traversal->out_of_memory |= !allocation;
    return allocation;
}

static char *join(struct traversal *traversal, const char *parent, const char *name)
{
    return checked(traversal, path_join(bytes_of_text(parent), name));
}

static char *copy(struct traversal *traversal, const char *text)
{
    return checked(traversal, strdup(text));
}

static int compare_identities(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t[3]));
}

static const struct traversal_seen *find_seen(const struct traversal *traversal,
                                              const uint64_t *identity)
{
    void *node = tfind(identity, &traversal->seen, compare_identities);
    return node ? *(struct traversal_seen **)node : NULL;
}

/* False if the object has been seen before. */
static bool mark_seen(struct traversal *traversal, const uint64_t *identity, const char *path)
{
    struct traversal_seen *seen = checked(traversal, malloc(sizeof *seen + strlen(path) + 1));
    if (!seen)
        return false;
    memcpy(seen->identity, identity, sizeof seen->identity);
    stpcpy(seen->path, path);
    void **node = checked(traversal, tsearch(seen, &traversal->seen, compare_identities));
    if (node && *node == seen)
        return true;
    free(seen);
    return false;
}

static void clear_batch(struct traversal_group *group)
{
    for (size_t i = 0; i < group->batch.count; i++) {
        struct traversal_link *link = &group->batch.items[i];
        const char *texts[] = {link->path,       link->error,        link->target.name,
                               link->entry.name, link->entry.target, link->entry.target_file};
        for (size_t j = 0; j < LENGTH(texts); j++)
            free((char *)texts[j]);
    }
    group->batch.count = group->n_taken = 0;
}

static void group_free(struct traversal_group *group)
{
    clear_batch(group);
    vector_deinit(&group->batch);
    h5c_listing_free(group->listing);
    free(group->path);
    free(group->file);
    free(group->name);
    free(group);
}

static struct traversal_group *group_new(struct traversal *traversal, const char *path,
                                         const char *file, const char *name)
{
    struct traversal_group *group = checked(traversal, malloc(sizeof *group));
    if (!group)
        return NULL;
    *group = (struct traversal_group){.path = copy(traversal, path),
                                      .file = copy(traversal, file),
                                      .name = copy(traversal, name)};
    if (!traversal->out_of_memory)
        return group;
    group_free(group);
    return NULL;
}

/* An empty link at the end of the batch, or NULL. */
static struct traversal_link *add_link(struct traversal *traversal, struct traversal_group *group)
{
    vector_push(&group->batch, (struct traversal_link){0});
    return checked(traversal,
                   group->batch.failed ? NULL : &group->batch.items[group->batch.count - 1]);
}

static void add_failure(struct traversal *traversal, struct traversal_group *group, int status)
{
    struct traversal_link *link = status ? add_link(traversal, group) : NULL;
    if (link)
        *link =
            (struct traversal_link){.status = status, .error = copy(traversal, h5c_last_error())};
}

static void add_entry(struct traversal *traversal, struct traversal_group *parent,
                      const h5c_entry *entry)
{
    bool is_wanted = traversal->mode != TRAVERSE_OBJECTS || entry->link == H5C_HARD_LINK;
    struct traversal_link *link = is_wanted ? add_link(traversal, parent) : NULL;
    if (!link)
        return;
    /* libhdf5 follows only 16 links in one name, so ask by the resolved parent and target. */
    bool follows = traversal->mode != TRAVERSE_NAMES;
    const char *last = entry->link == H5C_SOFT_LINK && follows ? entry->target : entry->name;
    link->target.name =
        join(traversal, *last == '/' ? "/" : parent->name, last + strspn(last, "/"));
    link->path = join(traversal, parent->path, entry->name);
    link->entry = (h5c_entry){.name = copy(traversal, entry->name),
                              .link = entry->link,
                              .target = copy(traversal, entry->target),
                              .target_file = copy(traversal, entry->target_file)};
}

static void refill_batch(struct traversal *traversal, struct traversal_group *group)
{
    clear_batch(group);
    size_t most = traversal->mode == TRAVERSE_OBJECTS || traversal->mode == TRAVERSE_NAMES
                      ? SIZE_MAX
                      : BATCH_NAMES;
    while (group->listing && group->batch.count < most) {
        const h5c_entry *entry;
        int rc = h5c_list_next(group->listing, &entry);
        if (rc == H5C_OK && entry) {
            add_entry(traversal, group, entry);
        } else {
            add_failure(traversal, group, rc);
            h5c_listing_free(group->listing);
            group->listing = NULL;
        }
    }
}

/* Failures are ignored here: each is reported later, when its own name is described. */
static void preload_batch(struct traversal *traversal, struct traversal_group *group)
{
    struct traversal_link *links = group->batch.items + group->n_taken;
    size_t n = MIN(group->batch.count - group->n_taken, BATCH_NAMES);
    n -= links[n - 1].status != H5C_OK;
    struct preload *targets = n > 1 ? checked(traversal, calloc(n, sizeof *targets)) : NULL;
    if (!targets)
        return;
    for (size_t i = 0; i < n; i++)
        targets[i] = links[i].target;
    tools_preload(traversal->client, group->file, targets, n);
    for (size_t i = 0; i < n; i++)
        links[i].target = targets[i];
    free(targets);
}

static void fail_step(struct traversal_step *step, int status, const char *error, bool omits_names)
{
    step->status = status;
    step->error = error;
    step->omits_names = omits_names;
}

/* Takes over `group`. */
static void enter(struct traversal *traversal, struct traversal_group *group)
{
    int rc = h5c_list(traversal->client, group->file, group->name, H5C_BY_NAME, &group->listing);
    if (rc) {
        fail_step(&traversal->step, rc, h5c_last_error(), true);
        group_free(group);
    } else {
        mark_seen(traversal, group->identity, group->path);
        STAILQ_INSERT_HEAD(&traversal->stack, group, in_list);
    }
}

static void descend(struct traversal *traversal, const struct traversal_group *parent,
                    const struct traversal_link *link)
{
    const h5c_info *info = traversal->step.info;
    struct traversal_group *group = group_new(traversal, link->path, info->file, info->name);
    if (!group)
        return;
    memcpy(group->identity, info->identity, sizeof group->identity);
    bool in_same_file = memcmp(group->identity, parent->identity, sizeof(uint64_t[2])) == 0;
    if (link->entry.link != H5C_HARD_LINK && in_same_file)
        STAILQ_INSERT_TAIL(&traversal->queue, group, in_list);
    else
        enter(traversal, group);
}

static void visit_described(struct traversal *traversal, const struct traversal_group *parent,
                            const struct traversal_link *link)
{
    struct traversal_step *step = &traversal->step;
    int rc = h5c_describe(traversal->client, parent->file, link->target.name, &step->info);
    if (rc) {
        fail_step(step, rc, h5c_last_error(), false);
        return;
    }
    const h5c_info *info = step->info;
    bool descends = info->kind == H5C_GROUP && info->n_links > 0 &&
                    (traversal->mode != TRAVERSE_CHILDREN || !step->entry);
    const struct traversal_seen *earlier = descends ? find_seen(traversal, info->identity) : NULL;
    if (traversal->mode == TRAVERSE_OBJECTS && !mark_seen(traversal, info->identity, ""))
        step->path = NULL;
    else if (earlier)
        step->same_as = earlier->path;
    else if (descends)
        descend(traversal, parent, link);
}

static bool may_be_subgroup(const struct traversal_link *link)
{
    return link->entry.link == H5C_HARD_LINK && !link->target.is_dataset;
}

static void take_link(struct traversal *traversal, struct traversal_group *group)
{
    if (group->n_taken % BATCH_NAMES == 0)
        preload_batch(traversal, group);
    const struct traversal_link *link = &group->batch.items[group->n_taken++];
    traversal->step.path = link->path;
    traversal->step.entry = link->entry.name ? &link->entry : NULL;
    if (link->status)
        fail_step(&traversal->step, link->status, link->error, true);
    else if (traversal->mode != TRAVERSE_NAMES || may_be_subgroup(link))
        visit_described(traversal, group, link);
}

/* Does one piece of work, which may or may not fill in the step. */
static void advance(struct traversal *traversal)
{
    struct traversal_group *group = STAILQ_FIRST(&traversal->stack);
    if (!group) {
        group = STAILQ_FIRST(&traversal->queue);
        STAILQ_REMOVE_HEAD(&traversal->queue, in_list);
        if (find_seen(traversal, group->identity))
            group_free(group);
        else
            enter(traversal, group);
    } else if (group->n_taken < group->batch.count) {
        take_link(traversal, group);
    } else {
        refill_batch(traversal, group);
        if (group->batch.count == 0) {
            STAILQ_REMOVE_HEAD(&traversal->stack, in_list);
            group_free(group);
        }
    }
}

static void drop_groups(struct traversal_groups *list)
{
    for (struct traversal_group *group; (group = STAILQ_FIRST(list)); group_free(group))
        STAILQ_REMOVE_HEAD(list, in_list);
}

const struct traversal_step *tools_traversal_next(struct traversal *traversal)
{
    struct traversal_step *step = &traversal->step;
    do {
        h5c_info_free(step->info);
        *step = (struct traversal_step){0};
        if (STAILQ_EMPTY(&traversal->stack) && STAILQ_EMPTY(&traversal->queue))
            return NULL;
        advance(traversal);
    } while (!step->path && !step->status && !traversal->out_of_memory);
    if (traversal->out_of_memory) {
        drop_groups(&traversal->stack);
        drop_groups(&traversal->queue);
        step->path = NULL;
        fail_step(step, H5C_ERR_NO_MEMORY, h5c_strerror(H5C_ERR_NO_MEMORY), true);
    }
    return step;
}

struct traversal *tools_traverse(h5c_client *client, const char *file, const char *name,
                                 const char *path, enum traversal_mode mode)
{
    struct traversal *traversal = malloc(sizeof *traversal);
    if (!traversal)
        return NULL;
    *traversal = (struct traversal){.client = client, .mode = mode};
    STAILQ_INIT(&traversal->stack);
    STAILQ_INIT(&traversal->queue);
    /* Make the starting object the only link of a dummy group, so that it is no special case. */
    struct traversal_group *outermost = group_new(traversal, "", file, "");
    if (outermost)
        STAILQ_INSERT_HEAD(&traversal->stack, outermost, in_list);
    struct traversal_link *start = outermost ? add_link(traversal, outermost) : NULL;
    if (start)
        *start = (struct traversal_link){.path = copy(traversal, path),
                                         .target.name = copy(traversal, name)};
    if (!traversal->out_of_memory)
        return traversal;
    tools_traversal_free(traversal);
    return NULL;
}

void tools_traversal_free(struct traversal *traversal)
{
    if (!traversal)
        return;
    drop_groups(&traversal->stack);
    drop_groups(&traversal->queue);
    tdestroy(traversal->seen, free);
    h5c_info_free(traversal->step.info);
    free(traversal);
}
