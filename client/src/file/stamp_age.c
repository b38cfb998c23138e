#include "client/src/file/stamp_age.h"

#include <stdlib.h>

#include "client/src/file/filesystem.h"

/* The latest stamp of one file, and when this client first saw that stamp. */
struct seen_stamp {
    struct node node;
    struct stamp stamp;
    int64_t seen_at;
};

static struct bytes key_of(const struct stamp *stamp)
{
    return (struct bytes){(const char *)stamp, offsetof(struct stamp, size)}; /* device and inode */
}

static int64_t first_seen_at(h5c_client *client, const struct stamp *stamp)
{
    struct seen_stamp *known = (struct seen_stamp *)cache_find(&client->first_seen, key_of(stamp));
    bool is_same = known && stamp_equal(&known->stamp, stamp);
    int64_t seen_at = is_same ? known->seen_at : monotonic_ns();
    if (known && !is_same)
        cache_remove(&known->node);
    node_unref(known ? &known->node : NULL);

    struct seen_stamp *added = is_same ? NULL : malloc(sizeof *added);
    if (added) {
        *added = (struct seen_stamp){.stamp = *stamp, .seen_at = seen_at};
        node_init(&added->node, sizeof *added, node_free);
        node_unref(
            cache_add(&client->layouts, &client->first_seen, &added->node, key_of(&added->stamp)));
    }
    return seen_at;
}

int64_t stamp_made_by(h5c_client *client, const char *path, const struct file_status *status,
                      unsigned traits)
{
    const struct stamp *stamp = &status->stamp;
    if (traits & FS_IMAGE)
        return monotonic_ns() - STAMP_SETTLE_TIME;
    /* Take the age before reading the clock, so that a delay makes the stamp look younger. */
    bool is_ours = stamp_is_ours(stamp, traits);
    int64_t age = is_ours ? stamp_apparent_age(stamp) : filesystem_proven_age(path, status, traits);
    int64_t made_by = monotonic_ns() - age;
    if (is_ours || age >= STAMP_SETTLE_TIME)
        return made_by;
    int64_t seen_at = first_seen_at(client, stamp);
    return MIN(made_by, seen_at);
}
