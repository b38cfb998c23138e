#include "client/src/daemon/usage.h"

/* A short program has every read timed. */
#define ALWAYS_TIMED_CALLS 256
#define SAMPLE_BITS 4
#define SAMPLE_WEIGHT (1U << SAMPLE_BITS)

struct tally *usage_tally(const struct source *source)
{
    client_prepare_counters(source->client);
    struct counter_page *page = source->client->counters;
    struct file *file = source->file;
    struct tally *tally = &page->tallies[atomic_load_explicit(&file->tally, memory_order_relaxed)];
    if (tally->inode == file->stamp.inode && tally->device == file->stamp.device)
        return tally;
    unsigned index = atomic_fetch_add(&page->n_tallies_claimed, 1) % N_TALLIES;
    tally = &page->tallies[index];
    atomic_store_explicit(&tally->hits, 0, memory_order_relaxed);
    atomic_store_explicit(&tally->device, file->stamp.device, memory_order_release);
    atomic_store_explicit(&tally->inode, file->stamp.inode, memory_order_release);
    atomic_store_explicit(&file->tally, index, memory_order_relaxed);
    return tally;
}

/* At random, since every sixteenth read of a loop may always be the same one. */
static unsigned choose_weight(void)
{
    static _Thread_local struct {
        uint64_t random;
        unsigned n_calls;
    } sampler;
    if (sampler.n_calls < ALWAYS_TIMED_CALLS) {
        sampler.n_calls++;
        return 1;
    }
    sampler.random = sampler.random * 6364136223846793005U + 1442695040888963407U; /* Knuth's */
    return sampler.random >> (64 - SAMPLE_BITS) ? 0 : SAMPLE_WEIGHT;
}

struct stopwatch stopwatch_start(size_t n_reads)
{
    unsigned weight = n_reads >= SAMPLE_WEIGHT ? 1 : choose_weight();
    return (struct stopwatch){weight ? monotonic_ns() : 0, weight};
}

void stopwatch_stop(struct stopwatch stopwatch, h5c_client *client, size_t n_reads,
                    size_t n_succeeded)
{
    uint64_t count = (uint64_t)stopwatch.weight * n_succeeded;
    if (count == 0)
        return;
    uint64_t each = (uint64_t)(monotonic_ns() - stopwatch.started_at) / n_reads;
    client_count(client, COUNT_FIRST_LATENCY_BUCKET + latency_bucket(each), count);
    client_count(client, COUNT_LATENCY_NS, each * count);
}
