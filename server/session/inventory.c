#include "server/session/inventory.h"

#include "server/pool/handles.h"

#define PAGE_BYTES (192 * KIB)
#define RECENT_TIME (10 * SECOND)

/* Only the metadata cache is known per file. The rest of a worker's growth is split evenly. */
static uint64_t open_bytes(const struct handle *handle)
{
    const struct worker *worker = handle->worker;
    uint64_t others = worker->baseline_bytes + worker->held.metadata_bytes;
    uint64_t growth = MAX(worker->process.private_bytes, others) - others;
    return handle->open.amount ? handle->metadata_bytes.amount + growth / worker->held.open_files
                               : 0;
}

static void write_file(struct buffer *out, const struct version *version, int64_t now)
{
    uint64_t memory = version->bytes.amount;
    for (const struct handle *handle = version->handles; handle; handle = handle->next_of_version)
        memory += open_bytes(handle);
    encode_array(out, 9);
    encode_uint(out, CONTAINER_OF(version->partition, struct user, cache)->uid);
    encode_uint(out, version->stamp.device);
    encode_uint(out, version->stamp.inode);
    encode_text(out, version->path);
    encode_uint(out, handles_count_open(version->handles));
    encode_uint(out, memory);
    encode_uint(out, version->hits);
    encode_int(out, now - version->seen_at);
    encode_int(out, now - version->used_at);
}

static bool is_in_scope(const struct version *version, enum file_scope scope, int64_t now)
{
    if (scope == FILES_RECENT)
        return version->hits > 0 && now - version->used_at < RECENT_TIME;
    return scope == FILES_KNOWN || handles_count_open(version->handles) > 0;
}

/* Both lists are sorted by serial number. An ordinary user's request scans only that user's. */
static const struct version *version_after(const struct user *viewer, const struct version *last)
{
    if (viewer->is_admin)
        return last ? TAILQ_NEXT(last, in_cache) : TAILQ_FIRST(&viewer->pool->cache->versions);
    return (const struct version *)(last ? table_next(&last->entry) : viewer->cache.versions.first);
}

static void write_rows(struct buffer *out, struct buffer *rows, size_t n_rows)
{
    encode_array(out, n_rows);
    buffer_append(out, rows->data, rows->size);
    out->failed |= rows->failed;
    buffer_deinit(rows);
}

void inventory_write_files(struct buffer *out, const struct session *viewer, enum file_scope scope,
                           uint64_t after)
{
    if (after == 0)
        sessions_collect_hits(viewer->sessions, viewer->user);
    int64_t now = monotonic_ns();
    struct buffer rows = {0};
    size_t n_rows = 0;
    const struct version *version = NULL;
    while (rows.size < PAGE_BYTES && (version = version_after(viewer->user, version))) {
        if (version->serial > after && is_in_scope(version, scope, now)) {
            write_file(&rows, version, now);
            n_rows++;
        }
    }
    write_rows(out, &rows, n_rows);
    encode_uint(out, version ? version->serial : 0);
}

void inventory_write_clients(struct buffer *out, const struct session *viewer)
{
    int64_t now = monotonic_ns();
    struct buffer rows = {0};
    size_t n_rows = 0;
    FOREACH (session, &viewer->sessions->all, in_all) {
        if (!session->counters || !user_may_see(viewer->user, session->user))
            continue;
        const _Atomic uint64_t *counts = session->counters->counts;
        uint64_t row[] = {(uint64_t)session->pid,
                          session->user->uid,
                          counts[COUNT_DIRECT_READS] + counts[COUNT_SERVED_READS],
                          counts[COUNT_BYTES_READ],
                          counts[COUNT_FAILED_READS],
                          (uint64_t)(now - session->connected_at)};
        encode_uints(&rows, row, LENGTH(row));
        n_rows++;
    }
    write_rows(out, &rows, n_rows);
}
