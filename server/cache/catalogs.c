#include "server/cache/catalogs.h"

#include "proto/rpc/catalog.h"
#include "proto/wire/segment.h"

#define LEAST_ANSWERS 64
#define LARGEST_BODY_BYTES KIB
#define MOST_CATALOGS 8
#define LIFETIME (10 * SECOND) /* readers of one job start close together */

struct catalog_builder {
    uint64_t n_answers, content, most_bytes;
    struct catalog_writer writer; /* all zeros while counting */
};

static void add_if_small(struct bytes question, const struct answer *answer, void *context)
{
    struct catalog_builder *builder = context;
    uint64_t content = builder->content + question.size + answer->body.size;
    if (answer->body.size > LARGEST_BODY_BYTES ||
        catalog_size(builder->n_answers + 1, content) > builder->most_bytes)
        return;
    builder->n_answers++;
    builder->content = content;
    if (builder->writer.bytes)
        catalog_add(&builder->writer, question, answer);
}

void catalog_free(struct sealed_catalog *catalog)
{
    if (!catalog)
        return;
    TAILQ_REMOVE(&catalog->version->partition->cache->catalogs, catalog, in_age);
    charge_refund(&catalog->bytes);
    charge_refund(&catalog->count);
    catalog->version->catalog = NULL;
    close(catalog->fd);
    free(catalog);
}

static int seal_answers(const struct version *version, const struct catalog_builder *counted,
                        uint64_t size)
{
    char *bytes = calloc(1, size);
    if (!bytes)
        return -1;
    struct catalog_builder builder = {.most_bytes = counted->most_bytes,
                                      .writer = catalog_start(bytes, counted->n_answers)};
    version_visit(version, add_if_small, &builder);
    int fd = segment_from_bytes((struct bytes){bytes, size});
    free(bytes);
    return fd;
}

static struct sealed_catalog *catalog_new(struct version *version)
{
    struct answer_cache *cache = version->partition->cache;
    const struct account *held = &cache->budget->held;
    struct catalog_builder builder = {.most_bytes =
                                          MIN(cache->budget->catalog_share, CATALOG_MAX_BYTES)};
    version_visit(version, add_if_small, &builder);
    uint64_t size = catalog_size(builder.n_answers, builder.content);
    while (
        held->catalogs == MOST_CATALOGS ||
        (held->catalogs > 0 && held->catalog_bytes - held->table_bytes + size > builder.most_bytes))
        catalog_free(TAILQ_FIRST(&cache->catalogs)); /* NOLINT(*.Malloc): it unlinks the entry */

    struct sealed_catalog *catalog = malloc(sizeof *catalog);
    int fd = catalog ? seal_answers(version, &builder, size) : -1;
    if (fd < 0) {
        free(catalog);
        return NULL;
    }
    *catalog = (struct sealed_catalog){.version = version,
                                       .fd = fd,
                                       .n_answers = builder.n_answers,
                                       .n_known = table_count(&version->answers)};
    TAILQ_INSERT_TAIL(&cache->catalogs, catalog, in_age);
    CHARGE(&catalog->bytes, version->partition->account, catalog_bytes, size);
    CHARGE(&catalog->count, version->partition->account, catalogs, 1);
    return version->catalog = catalog;
}

const struct sealed_catalog *catalog_obtain(struct version *version)
{
    size_t n_known = table_count(&version->answers);
    struct sealed_catalog *catalog = version->catalog;
    /* Only after growth by a share, so that all the copying is linear in what is learnt. */
    if (n_known >= LEAST_ANSWERS &&
        (!catalog || n_known > catalog->n_known + catalog->n_known / 4)) {
        catalog_free(catalog);
        catalog = catalog_new(version);
    }
    if (catalog) {
        struct answer_cache *cache = version->partition->cache;
        TAILQ_REMOVE(&cache->catalogs, catalog, in_age);
        TAILQ_INSERT_TAIL(&cache->catalogs, catalog, in_age);
        catalog->used_at = monotonic_ns();
    }
    return catalog;
}

void catalogs_expire(struct answer_cache *cache, int64_t now)
{
    FOREACH (catalog, &cache->catalogs, in_age)
        if (now - catalog->used_at > LIFETIME)
            catalog_free(catalog);
}
