#include "server/cache/catalogs.h"

#include "proto/wire/segment.h"

/* A version with at most this many answers sends them all with a reader's first hit. */
#define SMALL_VERSION_ANSWERS 256
#define MOST_INLINE_BYTES (256 * KIB)
#define MOST_CATALOGS 16
#define LIFETIME (60 * SECOND) /* since a reader last took it; its readers then lose it too */

void catalog_free(struct shared_catalog *catalog)
{
    if (!catalog)
        return;
    TAILQ_REMOVE(&catalog->version->partition->cache->catalogs, catalog, in_age);
    charge_refund(&catalog->bytes);
    charge_refund(&catalog->count);
    catalog->version->catalog = NULL;
    segment_revoke(&catalog->fd);
    free(catalog);
}

static void share(struct version *version)
{
    struct answer_cache *cache = version->partition->cache;
    const struct account *held = &cache->budget->held;
    uint64_t most_bytes = MIN(cache->budget->catalog_share, CATALOG_MAX_BYTES);
    struct catalog_builder builder = {0};
    version_export(version, true, most_bytes, &builder);
    struct bytes content = catalog_finish(&builder);
    while (
        held->catalogs == MOST_CATALOGS ||
        (held->catalogs > 0 && held->catalog_bytes - held->table_bytes + content.size > most_bytes))
        catalog_free(TAILQ_FIRST(&cache->catalogs)); /* NOLINT(*.Malloc): it unlinks the entry */
    struct shared_catalog *catalog = content.size ? malloc(sizeof *catalog) : NULL;
    int fd = catalog ? segment_revocable(content) : -1;
    buffer_deinit(&builder.bytes);
    if (fd < 0) {
        free(catalog);
        return;
    }
    *catalog = (struct shared_catalog){
        .version = version, .fd = fd, .n_known = table_count(&version->answers)};
    TAILQ_INSERT_TAIL(&cache->catalogs, catalog, in_age);
    CHARGE(&catalog->bytes, version->partition->account, catalog_bytes, content.size);
    CHARGE(&catalog->count, version->partition->account, catalogs, 1);
    version->catalog = catalog;
}

/* A whole catalog is rebuilt only after growth by a quarter, which keeps the copying linear. */
static bool has_outgrown(const struct version *version, uint64_t n_known)
{
    return table_count(&version->answers) > n_known + n_known / 4;
}

static const struct shared_catalog *obtain_shared(struct version *version)
{
    if (!version->catalog || has_outgrown(version, version->catalog->n_known)) {
        catalog_free(version->catalog);
        share(version);
    }
    struct shared_catalog *catalog = version->catalog;
    if (catalog) {
        struct answer_cache *cache = version->partition->cache;
        TAILQ_REMOVE(&cache->catalogs, catalog, in_age);
        TAILQ_INSERT_TAIL(&cache->catalogs, catalog, in_age);
        catalog->used_at = monotonic_ns();
    }
    return catalog;
}

struct chosen_catalog catalog_choose(struct version *version, const struct catalog_request *request,
                                     size_t n_hits)
{
    static struct catalog_builder builder;
    size_t n_known = table_count(&version->answers);
    bool fits_inline = version->bytes.amount <= MOST_INLINE_BYTES;
    bool is_whole = (request->scope == CATALOG_WHOLE ||
                     (n_hits > 0 && n_known <= SMALL_VERSION_ANSWERS && fits_inline)) &&
                    n_known > n_hits && has_outgrown(version, request->n_had);
    const struct shared_catalog *shared = is_whole && !fits_inline ? obtain_shared(version) : NULL;
    if (shared && shared->n_known > request->n_had)
        return (struct chosen_catalog){{NULL, shared->bytes.amount}, shared->fd, shared->n_known};
    is_whole &= fits_inline;
    catalog_reset(&builder);
    version_export(version, is_whole, MOST_INLINE_BYTES, &builder);
    return (struct chosen_catalog){catalog_finish(&builder), -1, is_whole ? n_known : 0};
}

void catalogs_expire(struct answer_cache *cache, int64_t now)
{
    FOREACH (catalog, &cache->catalogs, in_age)
        if (now - catalog->used_at > LIFETIME)
            catalog_free(catalog);
}
