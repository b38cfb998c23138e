#include "server/session/tallies.h"

#include <sys/mman.h>

void tallies_collect(struct session *session)
{
    struct counter_page *page = session->counters;
    uint64_t n_claimed = page ? page->n_tallies_claimed : 0;
    if (n_claimed == 0)
        return;
    uint64_t reads = page->counts[COUNT_DIRECT_READS] + page->counts[COUNT_SERVED_READS];
    /* Once more after the last change, since a read is not counted and tallied in one step. */
    session->n_quiet_collections =
        reads == session->reads_at_collection ? session->n_quiet_collections + 1 : 0;
    session->reads_at_collection = reads;
    if (session->n_quiet_collections > 1)
        return;

    int64_t now = monotonic_ns();
    for (size_t i = 0; i < MIN(n_claimed, N_TALLIES); i++) {
        struct tally *tally = &page->tallies[i];
        if (tally->hits == 0)
            continue;
        struct stamp file = {.device = tally->device, .inode = tally->inode};
        uint64_t hits = atomic_exchange(&tally->hits, 0);
        struct version *version = version_of_file(&session->user->cache, &file);
        if (version) {
            version->hits += hits;
            version->used_at = now;
        }
    }
    /* The pages stay with the reader that filled them, and out of our budget. */
    madvise(page->tallies, sizeof page->tallies, MADV_DONTNEED);
}

void tallies_collect_all(struct sessions *sessions, const struct user *viewer)
{
    FOREACH (session, &sessions->all, in_all)
        if (!viewer || user_may_see(viewer, session->user))
            tallies_collect(session);
}

void tallies_add_counts(uint64_t totals[N_READER_COUNTERS], const struct counter_page *page)
{
    for (size_t i = 0; i < N_READER_COUNTERS; i++)
        totals[i] += atomic_load_explicit(&page->counts[i], memory_order_relaxed);
}
