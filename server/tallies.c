#include "server/tallies.h"

#include <sys/mman.h>

#include "server/daemon.h"

void tallies_collect(struct connection *connection)
{
    struct counter_page *page = connection->counters;
    uint64_t n_claimed = page ? page->n_tallies_claimed : 0;
    if (n_claimed == 0)
        return;
    uint64_t reads = page->counts[COUNT_DIRECT_READS] + page->counts[COUNT_SERVED_READS];
    /* Once more after the last change, since a read is not counted and tallied in one step. */
    connection->n_quiet_collections =
        reads == connection->reads_at_collection ? connection->n_quiet_collections + 1 : 0;
    connection->reads_at_collection = reads;
    if (connection->n_quiet_collections > 1)
        return;

    int64_t now = monotonic_ns();
    for (size_t i = 0; i < MIN(n_claimed, N_TALLIES); i++) {
        struct tally *tally = &page->tallies[i];
        if (tally->hits == 0)
            continue;
        struct stamp file = {.device = tally->device, .inode = tally->inode};
        uint64_t hits = atomic_exchange(&tally->hits, 0);
        struct version *version = version_of_file(connection->user, &file);
        if (version) {
            version->hits += hits;
            version->used_at = now;
        }
    }
    /* The pages stay with the reader that filled them, and out of our budget. */
    madvise(page->tallies, sizeof page->tallies, MADV_DONTNEED);
}

void tallies_collect_all(struct daemon *daemon, const struct user *viewer)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &daemon->connections.all, in_daemon)
        if (!viewer || user_may_see(viewer, connection->user))
            tallies_collect(connection);
}
