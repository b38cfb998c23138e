#include "client/src/storage/decoded_chunks.h"

/* A smaller chunk would waste most of its page, and is decoded in about the time of a hit. */
#define LEAST_SHARED_BYTES (2 * KIB)
/* The system calls of a hit take about as long as copying this many bytes. */
#define HIT_COST (32 * KIB)
#define LEAST_CHUNKS_OF_SCAN 3
/* Filling costs up to a third of decoding, so a pass that fills this share loses under a tenth. */
#define SCAN_SHARE_OF_CACHE 4
/* Beyond that share, a pass fills only while that has taken at most this part of its time. */
#define SCAN_TIME_PER_FILL_TIME 17
#define MOST_SAVED_TIME (20 * MILLISECOND)

struct buffered_chunk {
    struct node node;
    struct part_key key;
    struct spares *spares;
    struct buffer bytes;
    bool is_ahead;
};

static struct part_key buffer_key(const struct chunk_round *round, const struct chunk *chunk)
{
    return (struct part_key){PART_DECODED_CHUNK | (uint64_t)round->form << 32, chunk->number};
}

static struct buffered_chunk *find_buffered(const struct chunk_round *round,
                                            const struct chunk *chunk)
{
    struct object *object = round->reading->object;
    struct part_key key = buffer_key(round, chunk);
    return object->has_buffered_chunks
               ? (struct buffered_chunk *)cache_find(&object->node, KEY_BYTES(key))
               : NULL;
}

static void destroy_buffered(struct node *node)
{
    struct buffered_chunk *buffered = (struct buffered_chunk *)node;
    spares_take_locked(buffered->spares, &buffered->bytes);
    free(buffered);
}

/* Takes the reader's `decoded` buffer. */
static void keep_in_buffer(struct chunk_reader *reader, const struct chunk *chunk)
{
    const struct chunk_round *round = reader->round;
    h5c_client *client = round->reading->source->client;
    struct buffered_chunk *buffered = malloc(sizeof *buffered);
    if (!buffered)
        return;
    *buffered = (struct buffered_chunk){.key = buffer_key(round, chunk),
                                        .spares = &client->spares,
                                        .bytes = reader->decoded,
                                        .is_ahead = chunk >= round->chunks + round->n_selected};
    reader->decoded = (struct buffer){0};
    node_init(&buffered->node, sizeof *buffered + buffered->bytes.capacity, destroy_buffered);
    round->reading->object->has_buffered_chunks = true;
    node_unref(cache_add(&client->buffers, &round->reading->object->node, &buffered->node,
                         KEY_BYTES(buffered->key)));
}

static bool may_share(const struct chunk_round *round)
{
    return round->shared.descriptor && round->chunk_bytes >= LEAST_SHARED_BYTES;
}

static struct chunk_key shared_key(const struct chunk_round *round, const struct chunk *chunk)
{
    uint64_t which[] = {round->reading->layout->address, chunk->number, chunk->address.offset,
                        round->chunk_bytes, round->form};
    return shared_chunks_key(&round->shared, KEY_BYTES(which));
}

static bool is_buffered(const struct chunk_round *round, const struct chunk *chunk)
{
    struct buffered_chunk *buffered = find_buffered(round, chunk);
    node_unref((struct node *)buffered);
    return buffered;
}

void decoded_chunks_begin_round(struct chunk_round *round)
{
    for (size_t i = 0; i < round->n_chunks && !round->shared.source; i++)
        if (!is_buffered(round, &round->chunks[i]))
            shared_chunks_begin(&round->shared, round->reading->source);
}

/* How much the process has lately decoded in the order of writing. Threads may race. */
static uint64_t count_bytes_in_order(const struct chunk_round *round, uint64_t most)
{
    const struct source *source = round->reading->source;
    struct scan_record *scan = &source->client->scan;
    int64_t mtime = source->file->stamp.mtime, mtime_before = atomic_exchange(&scan->mtime, mtime);
    uint64_t chunk_before = atomic_exchange(&scan->chunk, round->chunks->number);
    bool follows =
        mtime != mtime_before ? mtime > mtime_before : round->chunks->number >= chunk_before;
    uint64_t size = round->n_chunks * round->chunk_bytes, bytes = scan->bytes;
    /* In a shuffled order, half of all steps go forward. */
    bytes = follows ? MIN(bytes + size, most) : bytes - MIN(bytes, 2 * size);
    scan->bytes = bytes;
    return bytes;
}

void decoded_chunks_judge_scan(struct chunk_round *round, uint64_t n_in_order)
{
    const struct layout *layout = round->reading->layout;
    uint64_t limit = shared_chunks_limit(&round->shared), grid[H5C_MAX_RANK];
    uint64_t n_fitting = limit / round->chunk_bytes, n_in_dataset = layout_chunk_grid(layout, grid);
    /* The size of a pass over many datasets is not known until it ends. */
    uint64_t n_passed = count_bytes_in_order(round, 2 * limit) / round->chunk_bytes;
    round->is_scan = round->n_chunks > n_fitting ||
                     (n_in_order >= LEAST_CHUNKS_OF_SCAN && n_in_dataset > n_fitting) ||
                     (n_passed > MAX(n_fitting / SCAN_SHARE_OF_CACHE, n_in_dataset) &&
                      monotonic_ns() < round->reading->source->client->scan.fills_paid_at);
}

bool decoded_chunk_exists(const struct chunk_round *round, const struct chunk *chunk)
{
    if (is_buffered(round, chunk))
        return true;
    if (!may_share(round))
        return false;
    struct chunk_key key = shared_key(round, chunk);
    return shared_chunks_have(&round->shared, &key);
}

/* What the hits on this chunk have cost since one on another, in bytes that could be copied. */
static uint64_t add_cost_of_hit(const struct chunk_round *round, const struct chunk *chunk,
                                size_t size)
{
    struct object *object = round->reading->object;
    struct chunk before = {.number = atomic_exchange(&object->last_hit_chunk, chunk->number)};
    /* The program has moved on, so the last chunk's buffer can be used again while it is warm. */
    if (before.number != chunk->number &&
        atomic_exchange(&object->cost_of_hits, 0) > round->chunk_bytes + 2 * HIT_COST) {
        struct buffered_chunk *left = find_buffered(round, &before);
        if (left)
            cache_remove(&left->node);
        node_unref((struct node *)left);
    }
    return atomic_fetch_add(&object->cost_of_hits, HIT_COST + size) + HIT_COST + size;
}

static bool deliver_shared(struct chunk_reader *reader, const struct chunk *chunk,
                           const struct chunk_part *part, int *status)
{
    const struct chunk_round *round = reader->round;
    struct chunk_key key = shared_key(round, chunk);
    if (!shared_chunks_have(&round->shared, &key))
        return false;
    /* Once its parts have cost as much as the whole, the next ones should come from a buffer. */
    size_t needed = chunk_bytes_needed(reader), size = span_size(part->span);
    bool stays = round->fits_buffers && !part->is_whole &&
                 ((!part->in_result && size > needed / 2) || /* as for a column */
                  add_cost_of_hit(round, chunk, size) > round->chunk_bytes + 2 * HIT_COST);
    struct chunk_part copied = stays ? (struct chunk_part){.span = {0, needed}} : *part;
    char *room = chunk_part_room(reader, &copied);
    if (!room ||
        !shared_chunks_read(&round->shared, &key, room, copied.span.start, span_size(copied.span)))
        return false;
    *status = chunk_deliver_part(reader, chunk, &copied);
    if (stays)
        keep_in_buffer(reader, chunk);
    return true;
}

bool decoded_chunk_deliver(struct chunk_reader *reader, const struct chunk *chunk,
                           const struct chunk_part *part, int *status)
{
    struct buffered_chunk *buffered = find_buffered(reader->round, chunk);
    if (!buffered)
        return may_share(reader->round) && deliver_shared(reader, chunk, part, status);
    *status = chunk_deliver(reader, chunk, (struct origin){.memory = buffered->bytes.data});
    if (buffered->is_ahead && part->is_whole)
        cache_remove(&buffered->node); /* it has served its purpose */
    node_unref(&buffered->node);
    return true;
}

struct chunk_fate decoded_chunk_plan(const struct chunk_reader *reader, const struct chunk *chunk,
                                     const struct chunk_part *part)
{
    const struct chunk_round *round = reader->round;
    bool is_in_part = part && !part->is_whole;
    struct chunk_fate fate = {.stays_in_buffer = !part || (is_in_part && round->fits_buffers)};
    if (may_share(round) && (is_in_part || filters_are_slow(round->reading->layout))) {
        fate.key = shared_key(round, chunk);
        fate.is_admitted =
            shared_chunks_admit(&round->shared, &fate.key, chunk_bytes_needed(reader),
                                round->is_scan ? ADMIT_IF_SEEN : ADMIT_IF_ROOM);
    }
    return fate;
}

static bool share(const struct chunk_round *round, const struct chunk_key *key,
                  struct bytes content)
{
    struct scan_record *scan = &round->reading->source->client->scan;
    int64_t start = monotonic_ns();
    bool is_shared = shared_chunks_put(&round->shared, key, content);
    scan->fills_paid_at = MAX(scan->fills_paid_at, start - MOST_SAVED_TIME) +
                          SCAN_TIME_PER_FILL_TIME * (monotonic_ns() - start);
    return is_shared;
}

void decoded_chunk_keep(struct chunk_reader *reader, const struct chunk *chunk,
                        const struct chunk_fate *fate, const char *bytes)
{
    const struct chunk_round *round = reader->round;
    bool is_shared = fate->is_admitted &&
                     share(round, &fate->key, (struct bytes){bytes, chunk_bytes_needed(reader)});
    /* A chunk that was decoded ahead stays even so, or its first read would count as a hit. */
    if (fate->stays_in_buffer && (!is_shared || chunk >= round->chunks + round->n_selected))
        keep_in_buffer(reader, chunk);
}
