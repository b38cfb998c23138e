#include "client/src/daemon/usage.h"

#include "client/src/daemon/connection.h"
#include "client/src/daemon/tally.h"
#include "client/src/daemon/tracing.h"
#include "proto/model/pinned_name.h"

/* A thread's first calls are all timed, so that short programs get exact figures. */
#define ALWAYS_TIMED_CALLS 256
#define SAMPLE_BITS 4
#define SAMPLE_WEIGHT (1U << SAMPLE_BITS)

void usage_count(h5c_client *client, enum reader_counter counter, uint64_t amount)
{
    if (amount > 0 && client)
        atomic_fetch_add_explicit(&client->counters->counts[counter], amount, memory_order_relaxed);
    if (amount > 0 && job_tally)
        atomic_fetch_add_explicit(&job_tally->counts[counter], amount, memory_order_relaxed);
}

void usage_count_reason(h5c_client *client, enum reader_counter reason, uint64_t amount,
                        const char *file)
{
    usage_count(client, reason, amount);
    tally_note_example(reason, path_as_named(file));
}

/* The file's slot of hit counts. Takes a new slot if another file has reused the old one. */
static struct hit_slot *hit_slot_of(struct counter_page *page, struct file *file)
{
    struct hit_slot *hit_slot =
        &page->hit_slots[atomic_load_explicit(&file->hit_slot, memory_order_relaxed)];
    if (hit_slot->inode == file->stamp.inode && hit_slot->device == file->stamp.device)
        return hit_slot;
    unsigned index = atomic_fetch_add(&page->counts[COUNT_HIT_SLOTS_TAKEN], 1) % N_HIT_SLOTS;
    hit_slot = &page->hit_slots[index];
    atomic_store_explicit(&hit_slot->hits, 0, memory_order_relaxed);
    atomic_store_explicit(&hit_slot->device, file->stamp.device, memory_order_release);
    atomic_store_explicit(&hit_slot->inode, file->stamp.inode, memory_order_release);
    atomic_store_explicit(&file->hit_slot, index, memory_order_relaxed);
    return hit_slot;
}

static enum reader_counter reason_for_miss(const struct source *source)
{
    const struct file *file = source ? source->file : NULL;
    if (!file)
        return MISSED_FOR_FIRST_USE;
    if (source->multi_file != SINGLE_FILE)
        return MISSED_FOR_PARTS;
    if (file->traits & FS_MADE_UP_STAMPS)
        return MISSED_FOR_FILE_SYSTEM;
    if (!file_is_settled(file))
        return MISSED_FOR_WRITER;
    return file->was_read ? MISSED_FOR_CLOSED_FILE : MISSED_FOR_FIRST_USE;
}

struct misses usage_record(h5c_client *client, const struct source *source,
                           const struct usage *usage, unsigned n_opens)
{
    if (client->counters_unseen && atomic_exchange(&client->counters_unseen, false))
        connection_probe(client, USUAL_DAEMON, ONLY_IF_PROMPT);
    struct file *file = source ? source->file : NULL;
    uint64_t n_reads = usage->n_direct + usage->n_served;
    if (file && n_reads > 0 && file->n_opens > 0) {
        unsigned n_new = atomic_exchange(&file->n_opens, 0);
        n_opens = MAX(n_opens, n_new);
    }
    uint64_t n_cold = MIN(MAX(n_opens, usage->follows_native_open), n_reads);
    struct misses misses = {.count = n_cold};
    usage_count(client, COUNT_DIRECT_READS, usage->n_direct);
    usage_count(client, COUNT_SERVED_READS, usage->n_served);
    usage_count(client, COUNT_FAILED_READS, usage->n_failed);
    usage_count(client, COUNT_BYTES_READ, usage->bytes);
    usage_count(client, COUNT_COLD_READS, n_cold);
    if (n_cold > 0) {
        misses.reason = usage->follows_native_open ? MISSED_FOR_NATIVE : reason_for_miss(source);
        usage_count_reason(client, misses.reason, n_cold, file ? file->path : "");
    }
    if (file && n_reads > 0 && !atomic_load_explicit(&file->was_read, memory_order_relaxed)) {
        file->was_read = true;
        if (job_tally)
            job_tally->n_files++;
    }
    if (file && n_reads > n_cold)
        atomic_fetch_add_explicit(&hit_slot_of(client->counters, file)->hits, n_reads - n_cold,
                                  memory_order_release);
    return misses;
}

/* Samples at random, since every sixteenth read of a loop may always be the same read. */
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
    sampler.random = sampler.random * 6364136223846793005U + 1442695040888963407U; /* Knuth's LCG */
    return sampler.random >> (64 - SAMPLE_BITS) ? 0 : SAMPLE_WEIGHT;
}

static _Thread_local int64_t traced_since;

int64_t stopwatch_traced_time(void)
{
    return traced_since ? monotonic_ns() - traced_since : 0;
}

struct stopwatch stopwatch_start(const h5c_client *client, size_t n_reads)
{
    traced_since = is_traced(client) ? monotonic_ns() : 0;
    unsigned weight = n_reads >= SAMPLE_WEIGHT ? 1 : choose_weight();
    return (struct stopwatch){weight ? monotonic_ns() : 0, weight};
}

/* Caps a sample's weight, so that the timed reads never outnumber the reads made. */
static uint64_t reserve_untimed(struct counter_page *page, uint64_t wanted)
{
    uint64_t timed = page->counts[COUNT_TIMED_READS], reserved;
    do {
        uint64_t reads = page->counts[COUNT_DIRECT_READS] + page->counts[COUNT_SERVED_READS];
        reserved = MIN(wanted, reads - MIN(reads, timed));
    } while (
        !atomic_compare_exchange_weak(&page->counts[COUNT_TIMED_READS], &timed, timed + reserved));
    return reserved;
}

void stopwatch_stop(struct stopwatch stopwatch, h5c_client *client, size_t n_reads,
                    size_t n_succeeded)
{
    uint64_t weight = (uint64_t)stopwatch.weight * n_succeeded;
    if (weight == 0)
        return;
    uint64_t each = (uint64_t)(monotonic_ns() - stopwatch.started_at) / n_reads;
    weight = reserve_untimed(client->counters, weight);
    usage_count(client, COUNT_FIRST_LATENCY_BUCKET + latency_bucket(each), weight);
    usage_count(client, COUNT_LATENCY_NS, each * weight);
}
