#include "client/src/daemon/shared_tables.h"

#include "client/src/daemon/connection.h"
#include "proto/wire/segment.h"

#define FIRST_PATIENCE 8 /* a fetch costs about as much as this many questions */
#define MOST_PATIENCE 1024
#define PATIENCE_IF_REFUSED (1 << 20)
#define SMALL_TABLE_BYTES (64 * KIB) /* the daemon replaces these all the time */
#define FETCH_TIME (2 * SECOND)      /* the daemon may be reading its store */

/* The set is cached among the client's files, under a name that no path can have. */
static const struct bytes set_key = {"\0tables", 7};

static void destroy_set(struct node *node)
{
    struct table_set *set = (struct table_set *)node;
    for (size_t i = 0; i < set->count; i++)
        segment_unmap(&set->tables[i].content);
    free(set);
}

static struct table_set *set_new(size_t n_tables, size_t patience)
{
    size_t size = sizeof(struct table_set) + n_tables * sizeof(struct mapped_table);
    struct table_set *set = malloc(size);
    if (set) {
        *set = (struct table_set){.patience = patience};
        node_init(&set->node, size, destroy_set);
    }
    return set;
}

static struct table_set *keep(h5c_client *client, struct table_set *set)
{
    return set ? (struct table_set *)cache_add(&client->layouts, &client->files, &set->node,
                                               set_key)
               : NULL;
}

struct table_set *table_set_get(h5c_client *client)
{
    struct node *known = cache_find(&client->files, set_key);
    return known ? (struct table_set *)known : keep(client, set_new(0, FIRST_PATIENCE));
}

/* NULL unless the reply has tables. A table that cannot be mapped is left out. */
static struct table_set *map_tables(struct reply *reply, size_t patience)
{
    uint64_t serial = decode_uint(&reply->values, UINT64_MAX);
    struct cursor tables = decode_array(&reply->values);
    size_t n = tables.left;
    if (!cursor_ok(&tables) || n == 0 || n > MOST_RECORD_TABLES || n != reply->frame.n_fds)
        return NULL;
    struct table_set *set = set_new(n, patience);
    for (size_t i = 0; set && i < n; i++) {
        struct cursor fields = decode_array(&tables);
        size_t size = decode_uint(&fields, CATALOG_MAX_BYTES);
        struct mapped_table *table = &set->tables[set->count];
        table->was_stored = decode_bool(&fields);
        set->count +=
            size > 0 && segment_map_revocable(reply->frame.fds[i], size, &table->content) == 0;
        set->serial = serial;
    }
    return set;
}

/* Reports no failure: the ask that follows will meet the same one. */
static struct table_set *fetch(h5c_client *client, struct table_set *old)
{
    struct connection *connection;
    if (connection_acquire(client, USUAL_DAEMON, ONLY_IF_PROMPT, &connection))
        return NULL;
    struct buffer *request = request_begin(&connection->channel, OP_TABLES, 0, 2);
    encode_uint(request, old->serial);
    encode_bool(request, true); /* the daemon may revoke them */
    struct reply reply;
    int rc = connection_call(connection, monotonic_ns() + MIN(client->timeout, FETCH_TIME), &reply);
    struct table_set *set = rc || reply.status ? NULL : map_tables(&reply, old->patience);
    if (rc == H5C_OK && reply.status)
        old->patience = PATIENCE_IF_REFUSED;
    for (size_t i = 0; rc == H5C_OK && i < reply.frame.n_fds; i++)
        fd_close(&reply.frame.fds[i]);
    (rc ? connection_discard : connection_release)(client, connection);
    return set;
}

struct table_set *table_set_renew(h5c_client *client, struct table_set *set, size_t n_misses)
{
    size_t patience = set->patience;
    /* The daemon has mostly merged a revoked table into another, which we should fetch soon. */
    for (const struct mapped_table *table = set->tables;
         table < set->tables + set->count && !set->has_lost_table; table++)
        if (table->content.size > SMALL_TABLE_BYTES && segment_is_revoked(table->content)) {
            set->has_lost_table = true;
            set->patience = patience = FIRST_PATIENCE;
        }
    /* Of several threads, only one takes the count. */
    if (atomic_fetch_add(&set->n_misses, n_misses) + n_misses < patience ||
        atomic_exchange(&set->n_misses, 0) < patience)
        return NULL;
    set->patience = MIN(2 * patience, MOST_PATIENCE);
    struct table_set *newer = fetch(client, set);
    if (newer)
        cache_remove(&set->node);
    return keep(client, newer);
}

bool table_set_may_cover(const struct source *source)
{
    const struct file *file = source->file;
    if (!file->fingerprint || source->multi_file || file->state > FILE_SETTLED)
        return false;
    return file_is_settled(file) ||
           stamp_trust(&file->stamp, file->traits, file_age(file)) == TRUST_SETTLED;
}

bool table_set_find(const struct table_set *set, const struct source *source, struct bytes question,
                    struct buffer *copy, struct answer *answer)
{
    const struct file *file = source->file;
    struct record_key key = record_key_of(
        &(struct expected_stamp){.stamp = file->stamp, .fingerprint = file->fingerprint}, question);
    for (const struct mapped_table *table = set->tables; table < set->tables + set->count;
         table++) {
        if (!catalog_copy_out(table->content, record_key_bytes(&key), copy, answer))
            continue;
        if (table->was_stored)
            atomic_fetch_add_explicit(&source->client->counters->counts[COUNT_STORE_HITS], 1,
                                      memory_order_relaxed);
        return true;
    }
    return false;
}
