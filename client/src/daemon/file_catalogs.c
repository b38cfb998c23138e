#include "client/src/daemon/file_catalogs.h"

#include "proto/rpc/newest_chunks.h"
#include "proto/rpc/record.h"
#include "proto/wire/segment.h"

/* After this many replies from the daemon's cache, it pays to ask for a whole catalog. */
#define LEAST_KNOWN_REPLIES 16
/* The cache's charge for a mapped catalog. Its pages are shared, so this only limits the count. */
#define MAPPING_CHARGE (64 * KIB)
#define ANSWERS_PER_REPLY_TIME 128 /* the daemon copies so many in the time of one round trip */
#define WHOLE_SLOT MOST_PARTIAL_CATALOGS

struct kept_catalog {
    struct node node;
    struct bytes content;
    bool is_mapped;
    uint64_t n_known;
    char key[2]; /* a NUL, which no name has, and the slot */
    char bytes[];
};

static struct kept_catalog *find_in_slot(const struct source *source, unsigned slot)
{
    return (struct kept_catalog *)cache_find(&source->file->node,
                                             (struct bytes){(char[]){0, (char)slot}, 2});
}

struct catalog_request file_catalogs_request(struct source *source, enum catalog_scope scope)
{
    struct file *file = source->file;
    struct kept_catalog *whole = find_in_slot(source, WHOLE_SLOT);
    uint64_t n_had = whole ? whole->n_known : 0;
    /* Making a revoked catalog anew takes time in proportion to its size, so that must pay too. */
    bool is_revoked = whole && whole->is_mapped && segment_is_revoked(whole->content);
    if (scope && file->n_known_replies >=
                     LEAST_KNOWN_REPLIES + (is_revoked ? n_had / ANSWERS_PER_REPLY_TIME : 0)) {
        file->n_known_replies = 0;
        scope = CATALOG_WHOLE;
        n_had = is_revoked ? 0 : n_had;
    }
    struct catalog_request request = {scope, n_had,
                                      atomic_exchange(&source->client->n_catalog_hits, 0)};
    node_unref((struct node *)whole);
    return request;
}

static void destroy_catalog(struct node *node)
{
    struct kept_catalog *catalog = (struct kept_catalog *)node;
    if (catalog->is_mapped)
        segment_unmap(&catalog->content);
    free(catalog);
}

/* `segment` is the catalog's descriptor if it is shared. */
static void keep(struct source *source, uint64_t n_known, struct bytes content, int segment)
{
    bool is_mapped = segment >= 0;
    size_t size = sizeof(struct kept_catalog) + (is_mapped ? 0 : content.size);
    struct kept_catalog *catalog = malloc(size);
    if (!catalog || (is_mapped && segment_map_revocable(segment, content.size, &content))) {
        free(catalog);
        return;
    }
    unsigned slot = n_known ? WHOLE_SLOT : source->file->n_catalogs++ % MOST_PARTIAL_CATALOGS;
    *catalog = (struct kept_catalog){
        .content = content, .is_mapped = is_mapped, .n_known = n_known, .key = {0, (char)slot}};
    if (!is_mapped)
        catalog->content.data = memcpy(catalog->bytes, content.data, content.size);
    node_init(&catalog->node, is_mapped ? MAPPING_CHARGE : size, destroy_catalog);
    struct node *old = (struct node *)find_in_slot(source, slot);
    if (old)
        cache_remove(old);
    node_unref(old);
    node_unref(cache_add(&source->client->layouts, &source->file->node, &catalog->node,
                         (struct bytes){catalog->key, sizeof catalog->key}));
}

struct bytes file_catalogs_take(struct source *source, struct reply *reply)
{
    struct answer catalog, newest_chunks = {0};
    if (!reply->values.left)
        return newest_chunks.body;
    uint64_t n_known = decode_uint(&reply->values, INT64_MAX);
    answer_decode(&reply->values, &catalog);
    if (!cursor_require(&reply->values, catalog.body.size > 0 &&
                                            catalog.body.size <= CATALOG_MAX_BYTES &&
                                            reply->frame.n_fds >= catalog.in_segment))
        return newest_chunks.body;
    int *segment = catalog.in_segment ? &reply->frame.fds[--reply->frame.n_fds] : &(int){-1};
    if (catalog.in_segment || !catalog_find(catalog.body, NEWEST_CHUNKS_KEY, &newest_chunks))
        keep(source, n_known, catalog.body, *segment);
    fd_close(segment);
    return newest_chunks.body;
}

void catalog_set_get(const struct source *source, struct catalog_set *set)
{
    unsigned n = source->file->n_catalogs, n_partial = MIN(n, MOST_PARTIAL_CATALOGS);
    set->count = 0;
    for (unsigned i = 0; i <= n_partial; i++) {
        unsigned slot = i < n_partial ? (n - 1 - i) % MOST_PARTIAL_CATALOGS : WHOLE_SLOT;
        set->count += (set->catalogs[set->count] = find_in_slot(source, slot)) != NULL;
    }
}

void catalog_set_release(struct catalog_set *set)
{
    while (set->count > 0)
        node_unref(&set->catalogs[--set->count]->node);
}

bool catalog_set_find(const struct catalog_set *set, const struct source *source,
                      struct bytes question, struct buffer *copy, struct answer *answer)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct kept_catalog *catalog = set->catalogs[i];
        if (catalog->is_mapped ? catalog_copy_out(catalog->content, question, copy, answer)
                               : catalog_find(catalog->content, question, answer)) {
            source->client->n_catalog_hits += !catalog->is_mapped;
            return true;
        }
    }
    return false;
}
