/*
 * The tree walker, on top of the public calls. The groups being listed form a stack on the heap,
 * each with one batch of its links, which the daemon is asked about together. No group is listed
 * twice, so cycles end. WALK_LINKS puts off a group that is behind a link within its
 * file, since that may yet turn up under its own name.
 */
#include "h5ctools.h"

#include <search.h>
#include <sys/queue.h>

#include "proto/util/vector.h"

#define BATCH_NAMES 1024

/* A link owns its strings. One with a status stands for missing names, and ends its batch. */
struct walk_link {
    char *path, *error;
    h5c_entry entry;       /* without a name where the walk starts */
    struct preload target; /* what to ask about */
    int status;
};

struct walk_group {
    STAILQ_ENTRY(walk_group) in_list;
    char *path, *file, *name;
    uint64_t identity[3];
    h5c_listing *listing; /* NULL before its start and after its end */
    VECTOR(struct walk_link) batch;
    size_t n_taken;
};

struct walk_seen {
    uint64_t identity[3];
    char path[];
};

struct tree_walk {
    h5c_client *client;
    enum walk_mode mode;
    STAILQ_HEAD(walk_groups, walk_group) stack, queue;
    void *seen; /* a tsearch tree */
    struct walk_step step;
    bool out_of_memory;
};

static void *checked(struct tree_walk *walk, void *allocation)
{
    walk->out_of_memory |= !allocation;
    return allocation;
}

static char *join(struct tree_walk *walk, const char *parent, const char *name)
{
    size_t length = strlen(parent);
    char *path = checked(walk, malloc(length + strlen(name) + 2));
    if (path)
        stpcpy(stpcpy(stpcpy(path, parent), !length || parent[length - 1] == '/' ? "" : "/"), name);
    return path;
}

static char *copy(struct tree_walk *walk, const char *text)
{
    return checked(walk, strdup(text));
}

static int compare_identities(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t[3]));
}

static const struct walk_seen *find_seen(const struct tree_walk *walk, const uint64_t *identity)
{
    void *node = tfind(identity, &walk->seen, compare_identities);
    return node ? *(struct walk_seen **)node : NULL;
}

/* False if the object has been seen before. */
static bool mark_seen(struct tree_walk *walk, const uint64_t *identity, const char *path)
{
    struct walk_seen *seen = checked(walk, malloc(sizeof *seen + strlen(path) + 1));
    if (!seen)
        return false;
    memcpy(seen->identity, identity, sizeof seen->identity);
    stpcpy(seen->path, path);
    void **node = checked(walk, tsearch(seen, &walk->seen, compare_identities));
    if (node && *node == seen)
        return true;
    free(seen);
    return false;
}

static void clear_batch(struct walk_group *group)
{
    for (size_t i = 0; i < group->batch.count; i++) {
        struct walk_link *link = &group->batch.items[i];
        const char *texts[] = {link->path,       link->error,        link->target.name,
                               link->entry.name, link->entry.target, link->entry.target_file};
        for (size_t j = 0; j < LENGTH(texts); j++)
            free((char *)texts[j]);
    }
    group->batch.count = group->n_taken = 0;
}

static void group_free(struct walk_group *group)
{
    clear_batch(group);
    vector_deinit(&group->batch);
    h5c_listing_free(group->listing);
    free(group->path);
    free(group->file);
    free(group->name);
    free(group);
}

static struct walk_group *group_new(struct tree_walk *walk, const char *path, const char *file,
                                    const char *name)
{
    struct walk_group *group = checked(walk, malloc(sizeof *group));
    if (!group)
        return NULL;
    *group = (struct walk_group){
        .path = copy(walk, path), .file = copy(walk, file), .name = copy(walk, name)};
    if (!walk->out_of_memory)
        return group;
    group_free(group);
    return NULL;
}

/* An empty link at the end of the batch, or NULL. */
static struct walk_link *add_link(struct tree_walk *walk, struct walk_group *group)
{
    vector_push(&group->batch, (struct walk_link){0});
    return checked(walk, group->batch.failed ? NULL : &group->batch.items[group->batch.count - 1]);
}

static void add_failure(struct tree_walk *walk, struct walk_group *group, int status)
{
    struct walk_link *link = status ? add_link(walk, group) : NULL;
    if (link)
        *link = (struct walk_link){.status = status, .error = copy(walk, h5c_last_error())};
}

static void add_entry(struct tree_walk *walk, struct walk_group *parent, const h5c_entry *entry)
{
    bool is_wanted = walk->mode != WALK_OBJECTS || entry->link == H5C_HARD_LINK;
    struct walk_link *link = is_wanted ? add_link(walk, parent) : NULL;
    if (!link)
        return;
    /* libhdf5 follows only 16 links in one name, so go by where parent and target really are. */
    bool follows = walk->mode != WALK_NAMES;
    const char *last = entry->link == H5C_SOFT_LINK && follows ? entry->target : entry->name;
    link->target.name = join(walk, *last == '/' ? "/" : parent->name, last + strspn(last, "/"));
    link->path = join(walk, parent->path, entry->name);
    link->entry = (h5c_entry){.name = copy(walk, entry->name),
                              .link = entry->link,
                              .target = copy(walk, entry->target),
                              .target_file = copy(walk, entry->target_file)};
}

static void refill_batch(struct tree_walk *walk, struct walk_group *group)
{
    clear_batch(group);
    size_t most = walk->mode == WALK_OBJECTS || walk->mode == WALK_NAMES ? SIZE_MAX : BATCH_NAMES;
    while (group->listing && group->batch.count < most) {
        const h5c_entry *entry;
        int rc = h5c_list_next(group->listing, &entry);
        if (rc == H5C_OK && entry) {
            add_entry(walk, group, entry);
        } else {
            add_failure(walk, group, rc);
            h5c_listing_free(group->listing);
            group->listing = NULL;
        }
    }
}

/* A name that fails here fails again, under its own path, when it is described. */
static void preload_batch(struct tree_walk *walk, struct walk_group *group)
{
    struct walk_link *links = group->batch.items + group->n_taken;
    size_t n = MIN(group->batch.count - group->n_taken, BATCH_NAMES);
    n -= links[n - 1].status != H5C_OK;
    struct preload *targets = n > 1 ? checked(walk, calloc(n, sizeof *targets)) : NULL;
    if (!targets)
        return;
    for (size_t i = 0; i < n; i++)
        targets[i] = links[i].target;
    tools_preload(walk->client, group->file, targets, n);
    for (size_t i = 0; i < n; i++)
        links[i].target = targets[i];
    free(targets);
}

static void fail_step(struct walk_step *step, int status, const char *error, bool omits_names)
{
    step->status = status;
    step->error = error;
    step->omits_names = omits_names;
}

/* Takes over `group`. */
static void enter(struct tree_walk *walk, struct walk_group *group)
{
    int rc = h5c_list(walk->client, group->file, group->name, H5C_BY_NAME, &group->listing);
    if (rc) {
        fail_step(&walk->step, rc, h5c_last_error(), true);
        group_free(group);
    } else {
        mark_seen(walk, group->identity, group->path);
        STAILQ_INSERT_HEAD(&walk->stack, group, in_list);
    }
}

static void descend(struct tree_walk *walk, const struct walk_group *parent,
                    const struct walk_link *link)
{
    const h5c_info *info = walk->step.info;
    struct walk_group *group = group_new(walk, link->path, info->file, info->name);
    if (!group)
        return;
    memcpy(group->identity, info->identity, sizeof group->identity);
    bool in_same_file = memcmp(group->identity, parent->identity, sizeof(uint64_t[2])) == 0;
    if (link->entry.link != H5C_HARD_LINK && in_same_file)
        STAILQ_INSERT_TAIL(&walk->queue, group, in_list);
    else
        enter(walk, group);
}

static void visit_described(struct tree_walk *walk, const struct walk_group *parent,
                            const struct walk_link *link)
{
    struct walk_step *step = &walk->step;
    int rc = h5c_describe(walk->client, parent->file, link->target.name, &step->info);
    if (rc) {
        fail_step(step, rc, h5c_last_error(), false);
        return;
    }
    const h5c_info *info = step->info;
    bool descends = info->kind == H5C_GROUP && info->n_links > 0 &&
                    (walk->mode != WALK_CHILDREN || !step->entry);
    const struct walk_seen *earlier = descends ? find_seen(walk, info->identity) : NULL;
    if (walk->mode == WALK_OBJECTS && !mark_seen(walk, info->identity, ""))
        step->path = NULL;
    else if (earlier)
        step->same_as = earlier->path;
    else if (descends)
        descend(walk, parent, link);
}

static bool may_be_subgroup(const struct walk_link *link)
{
    return link->entry.link == H5C_HARD_LINK && !link->target.is_dataset;
}

static void take_link(struct tree_walk *walk, struct walk_group *group)
{
    if (group->n_taken % BATCH_NAMES == 0)
        preload_batch(walk, group);
    const struct walk_link *link = &group->batch.items[group->n_taken++];
    walk->step.path = link->path;
    walk->step.entry = link->entry.name ? &link->entry : NULL;
    if (link->status)
        fail_step(&walk->step, link->status, link->error, true);
    else if (walk->mode != WALK_NAMES || may_be_subgroup(link))
        visit_described(walk, group, link);
}

/* Does one piece of work, which may or may not fill in the step. */
static void advance(struct tree_walk *walk)
{
    struct walk_group *group = STAILQ_FIRST(&walk->stack);
    if (!group) {
        group = STAILQ_FIRST(&walk->queue);
        STAILQ_REMOVE_HEAD(&walk->queue, in_list);
        if (find_seen(walk, group->identity))
            group_free(group);
        else
            enter(walk, group);
    } else if (group->n_taken < group->batch.count) {
        take_link(walk, group);
    } else {
        refill_batch(walk, group);
        if (group->batch.count == 0) {
            STAILQ_REMOVE_HEAD(&walk->stack, in_list);
            group_free(group);
        }
    }
}

static void drop_groups(struct walk_groups *list)
{
    for (struct walk_group *group; (group = STAILQ_FIRST(list)); group_free(group))
        STAILQ_REMOVE_HEAD(list, in_list);
}

const struct walk_step *tools_walk_next(struct tree_walk *walk)
{
    struct walk_step *step = &walk->step;
    do {
        h5c_info_free(step->info);
        *step = (struct walk_step){0};
        if (STAILQ_EMPTY(&walk->stack) && STAILQ_EMPTY(&walk->queue))
            return NULL;
        advance(walk);
    } while (!step->path && !step->status && !walk->out_of_memory);
    if (walk->out_of_memory) {
        drop_groups(&walk->stack);
        drop_groups(&walk->queue);
        step->path = NULL;
        fail_step(step, H5C_ERR_NO_MEMORY, h5c_strerror(H5C_ERR_NO_MEMORY), true);
    }
    return step;
}

struct tree_walk *tools_walk_new(h5c_client *client, const char *file, const char *name,
                                 const char *path, enum walk_mode mode)
{
    struct tree_walk *walk = malloc(sizeof *walk);
    if (!walk)
        return NULL;
    *walk = (struct tree_walk){.client = client, .mode = mode};
    STAILQ_INIT(&walk->stack);
    STAILQ_INIT(&walk->queue);
    /* The start is the only link of a group that does not exist. */
    struct walk_group *outermost = group_new(walk, "", file, "");
    if (outermost)
        STAILQ_INSERT_HEAD(&walk->stack, outermost, in_list);
    struct walk_link *start = outermost ? add_link(walk, outermost) : NULL;
    if (start)
        *start = (struct walk_link){.path = copy(walk, path), .target.name = copy(walk, name)};
    if (!walk->out_of_memory)
        return walk;
    tools_walk_free(walk);
    return NULL;
}

void tools_walk_free(struct tree_walk *walk)
{
    if (!walk)
        return;
    drop_groups(&walk->stack);
    drop_groups(&walk->queue);
    tdestroy(walk->seen, free);
    h5c_info_free(walk->step.info);
    free(walk);
}
