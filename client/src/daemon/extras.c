#include "client/src/daemon/extras.h"

#include <stdlib.h>
#include <string.h>

struct extra_set {
    struct node node;
    _Atomic uint64_t n_had;
};

struct kept_extra {
    struct node node;
    size_t body_size;
    char bytes[]; /* the body, and then the question */
};

static const struct bytes set_key = {"", 1}; /* no name has a NUL */

static struct extra_set *find_set(const struct source *source)
{
    bool may_have = file_is_settled(source->file);
    return may_have ? (struct extra_set *)cache_find(&source->file->node, set_key) : NULL;
}

struct appetite extras_appetite(struct source *source, enum appetite_kind kind)
{
    struct extra_set *set = find_set(source);
    struct appetite appetite = {.kind = kind,
                                .n_had = set ? set->n_had : 0,
                                .n_used = atomic_exchange(&source->client->n_extras_used, 0)};
    node_unref((struct node *)set);
    return appetite;
}

static struct extra_set *obtain_set(struct source *source)
{
    struct extra_set *set = find_set(source);
    if (set || !file_is_settled(source->file) || !(set = malloc(sizeof *set)))
        return set;
    node_init(&set->node, sizeof *set, node_free);
    set->n_had = 0;
    return (struct extra_set *)cache_add(&source->client->layouts, &source->file->node, &set->node,
                                         set_key);
}

static void keep(h5c_client *client, struct extra_set *set, struct extra extra)
{
    size_t size = sizeof(struct kept_extra) + extra.body.size + extra.question.size;
    struct kept_extra *kept = malloc(size);
    if (!kept)
        return;
    node_init(&kept->node, size, node_free);
    kept->body_size = extra.body.size;
    char *question = mempcpy(kept->bytes, extra.body.data, extra.body.size);
    memcpy(question, extra.question.data, extra.question.size);
    node_unref(cache_add(&client->layouts, &set->node, &kept->node,
                         (struct bytes){question, extra.question.size}));
}

void extras_keep(struct source *source, struct cursor *reply)
{
    struct extra_set *set = reply->left ? obtain_set(source) : NULL;
    if (!set)
        return;
    set->n_had = decode_uint(reply, UINT64_MAX);
    for (struct cursor extras = decode_array(reply); extras.left > 0;) {
        struct extra extra = extra_decode(&extras);
        if (!cursor_ok(reply))
            break;
        keep(source->client, set, extra);
    }
    node_unref(&set->node);
}

bool extras_exist(struct source *source)
{
    struct extra_set *set = find_set(source);
    node_unref((struct node *)set);
    return set;
}

struct node *extra_take(struct source *source, struct bytes question, struct bytes *body)
{
    struct extra_set *set = find_set(source);
    struct kept_extra *kept = set ? (struct kept_extra *)cache_find(&set->node, question) : NULL;
    node_unref((struct node *)set);
    if (!kept)
        return NULL;
    cache_remove(&kept->node);
    source->client->n_extras_used++;
    *body = (struct bytes){kept->bytes, kept->body_size};
    return &kept->node;
}
