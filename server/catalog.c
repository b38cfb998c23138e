#include "server/catalog.h"

#include "proto/rpc/catalog.h"
#include "proto/wire/segment.h"
#include "server/daemon.h"

#define LEAST_ANSWERS 64
#define LARGEST_BODY_BYTES KIB
#define MOST_CATALOGS 8
#define LIFETIME (10 * SECOND)

struct census {
    uint64_t n_answers, content, most_bytes;
    struct catalog_writer writer; /* all zeros while counting */
};

static void enrol(struct bytes question, const struct answer *answer, void *context)
{
    struct census *census = context;
    uint64_t content = census->content + question.size + answer->body.size;
    if (answer->body.size > LARGEST_BODY_BYTES ||
        catalog_size(census->n_answers + 1, content) > census->most_bytes)
        return;
    census->n_answers++;
    census->content = content;
    if (census->writer.bytes)
        catalog_add(&census->writer, question, answer);
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    struct cache *cache = &catalog->version->user->daemon->cache;
    TAILQ_REMOVE(&cache->catalogs, catalog, in_age);
    cache->catalog_bytes -= catalog->size;
    cache->n_catalogs--;
    catalog->version->catalog = NULL;
    close(catalog->fd);
    free(catalog);
}

static int seal_answers(const struct version *version, const struct census *counted, uint64_t size)
{
    char *bytes = calloc(1, size);
    if (!bytes)
        return -1;
    struct census census = {.most_bytes = counted->most_bytes,
                            .writer = catalog_start(bytes, counted->n_answers)};
    cache_each(version, enrol, &census);
    int fd = segment_from_bytes((struct bytes){bytes, size});
    free(bytes);
    return fd;
}

static struct catalog *catalog_new(struct version *version)
{
    struct daemon *daemon = version->user->daemon;
    struct cache *cache = &daemon->cache;
    struct census census = {.most_bytes = MIN(budget_catalog_share(daemon), CATALOG_MAX_BYTES)};
    cache_each(version, enrol, &census);
    uint64_t size = catalog_size(census.n_answers, census.content);
    while (cache->n_catalogs == MOST_CATALOGS ||
           (cache->n_catalogs > 0 && cache->catalog_bytes + size > census.most_bytes))
        catalog_free(TAILQ_FIRST(&cache->catalogs)); /* NOLINT(*.Malloc): it unlinks the entry */

    struct catalog *catalog = malloc(sizeof *catalog);
    int fd = catalog ? seal_answers(version, &census, size) : -1;
    if (fd < 0) {
        free(catalog);
        return NULL;
    }
    *catalog = (struct catalog){.version = version,
                                .fd = fd,
                                .size = size,
                                .n_answers = census.n_answers,
                                .n_known = table_count(&version->answers)};
    TAILQ_INSERT_TAIL(&cache->catalogs, catalog, in_age);
    cache->catalog_bytes += size;
    cache->n_catalogs++;
    return version->catalog = catalog;
}

const struct catalog *catalog_obtain(struct version *version)
{
    size_t n_known = table_count(&version->answers);
    struct catalog *catalog = version->catalog;
    /* Only after growth by a share, so that all the copying is linear in what is learnt. */
    if (n_known >= LEAST_ANSWERS &&
        (!catalog || n_known > catalog->n_known + catalog->n_known / 4)) {
        catalog_free(catalog);
        catalog = catalog_new(version);
    }
    if (catalog) {
        struct cache *cache = &version->user->daemon->cache;
        TAILQ_REMOVE(&cache->catalogs, catalog, in_age);
        TAILQ_INSERT_TAIL(&cache->catalogs, catalog, in_age);
        catalog->used_at = monotonic_ns();
    }
    return catalog;
}

void catalogs_expire(struct cache *cache, int64_t now)
{
    for (struct catalog *catalog = TAILQ_FIRST(&cache->catalogs), *next;
         catalog && now - catalog->used_at > LIFETIME; catalog = next) {
        next = TAILQ_NEXT(catalog, in_age);
        catalog_free(catalog);
    }
}
