#include "server/chunks/sweeper.h"

#include <sys/mman.h>

#include "proto/util/threads.h"
#include "proto/wire/segment.h"
#include "server/chunks/chunk_sweep.h"
#include "server/chunks/memory_room.h"

#define BYTES_PER_SLOT (8 * KIB)
#define LEAST_SLOTS 256
#define SWEEP_PERIOD SECOND
#define LEASE_TIME (5 * SECOND)
#define MOST_DROPPED 65536 /* between two sweeps */
#define MOST_GROUPS 64

/* The table takes a quarter of what is free with it, and is empty well before memory runs out. */
#define ROOM_PER_CHUNK_BYTE 3
#define LEAST_ROOM (32 * MIB)
/* The kernel cannot take these pages back, so look again before programs can have used the room. */
#define FASTEST_GROWTH 16 /* bytes in a nanosecond */
#define LEAST_PAUSE MILLISECOND

typedef VECTOR(struct chunk_origin) origin_vector;

struct sweeper {
    struct chunk_table table;
    pthread_t thread;
    struct chunk_sweep sweep; /* the thread's */
    _Atomic uint64_t allowance, limit, n_evicted;

    pthread_mutex_t lock;
    pthread_cond_t woken;
    origin_vector dropped;
    uint64_t n_urgent, n_urgent_done;
    bool is_retired;
    size_t n_groups; /* the latest reader's come last */
    struct watched_group {
        int folder;
        uint64_t inode;
    } groups[MOST_GROUPS];
};

static void forget_group(struct sweeper *sweeper, size_t index)
{
    struct watched_group *group = &sweeper->groups[index];
    close(group->folder);
    memmove(group, group + 1, (--sweeper->n_groups - index) * sizeof *group);
}

/* Sets the limit, under the lock. Returns for how long it is safe. */
static int64_t set_limit(struct sweeper *sweeper)
{
    uint64_t least = node_room(), room;
    for (size_t i = sweeper->n_groups; i-- > 0;) {
        if (control_group_room(sweeper->groups[i].folder, &room))
            least = MIN(least, room);
        else
            forget_group(sweeper, i);
    }
    struct chunk_header *header = sweeper->table.header;
    uint64_t allowance = sweeper->allowance;
    sweeper->limit = MIN(allowance, (least - MIN(least, LEAST_ROOM)) / ROOM_PER_CHUNK_BYTE);
    header->limit = (int64_t)(sweeper->limit / CHUNK_PAGE_BYTES);
    header->lease = monotonic_ns() + LEASE_TIME;
    if (sweeper->limit == 0 && header->n_pages == 0)
        return SWEEP_PERIOD;
    return MAX((int64_t)MIN(least / FASTEST_GROWTH, SWEEP_PERIOD), LEAST_PAUSE);
}

static void sweep_once(struct sweeper *sweeper, bool is_periodic)
{
    origin_vector dropped = sweeper->dropped;
    uint64_t n_urgent = sweeper->n_urgent;
    sweeper->dropped = (origin_vector){0};
    pthread_mutex_unlock(&sweeper->lock);

    struct chunk_sweep *sweep = &sweeper->sweep;
    if (dropped.count > 1)
        qsort(dropped.items, dropped.count, sizeof *dropped.items, chunk_origins_compare);
    sweep->dropped = dropped.items;
    sweep->n_dropped = dropped.count;
    sweep->is_periodic = is_periodic;
    chunk_sweep_run(sweep, &sweeper->table);
    vector_deinit(&dropped);
    sweeper->n_evicted = sweep->n_evicted;

    pthread_mutex_lock(&sweeper->lock);
    sweeper->n_urgent_done = n_urgent;
}

static void *look_after(void *argument)
{
    struct sweeper *sweeper = argument;
    const struct chunk_header *header = sweeper->table.header;
    pthread_mutex_lock(&sweeper->lock);
    for (int64_t next_sweep = monotonic_ns() + SWEEP_PERIOD; !sweeper->is_retired;) {
        int64_t now = monotonic_ns(), wake_at = now + set_limit(sweeper);
        bool is_periodic = now >= next_sweep;
        next_sweep = is_periodic ? now + SWEEP_PERIOD : next_sweep;
        if (is_periodic || sweeper->n_urgent > sweeper->n_urgent_done ||
            header->n_pages > header->limit)
            sweep_once(sweeper, is_periodic);
        struct timespec until = timespec_of(MIN(wake_at, next_sweep));
        if (!sweeper->is_retired && sweeper->n_urgent == sweeper->n_urgent_done)
            pthread_cond_timedwait(&sweeper->woken, &sweeper->lock, &until);
    }
    pthread_mutex_unlock(&sweeper->lock);
    chunk_table_revoke(&sweeper->table);
    return NULL;
}

static void destroy(struct sweeper *sweeper)
{
    while (sweeper->n_groups > 0)
        forget_group(sweeper, 0);
    munmap(sweeper->table.header, chunk_index_bytes(sweeper->table.n_slots));
    close(sweeper->table.fd);
    vector_deinit(&sweeper->dropped);
    pthread_cond_destroy(&sweeper->woken);
    free(sweeper);
}

struct sweeper *sweeper_start(uint64_t most_bytes, bool checks_paths)
{
    size_t size =
        chunk_index_bytes(MIN(MAX(most_bytes / BYTES_PER_SLOT, LEAST_SLOTS), MOST_CHUNK_SLOTS));
    void *index = NULL;
    struct sweeper *sweeper = malloc(sizeof *sweeper);
    int fd = sweeper ? segment_growing(size) : -1;
    if (fd < 0 || segment_map_writable(fd, size, &index)) {
        fd_close(&fd);
        free(sweeper);
        return NULL;
    }
    *sweeper = (struct sweeper){.table = chunk_table_at(fd, index, size),
                                .sweep.checks_paths = checks_paths,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    sweeper->table.header->next_page = size / CHUNK_PAGE_BYTES;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&sweeper->woken, &monotonic);
    if (thread_start(&sweeper->thread, look_after, sweeper))
        return sweeper;
    destroy(sweeper);
    return NULL;
}

void sweeper_retire(struct sweeper *sweeper)
{
    pthread_mutex_lock(&sweeper->lock);
    sweeper->is_retired = true;
    sweeper->table.header->lease = 0;
    pthread_cond_signal(&sweeper->woken);
    pthread_mutex_unlock(&sweeper->lock);
}

bool sweeper_free(struct sweeper *sweeper, int64_t patience)
{
    if (!thread_join_within(sweeper->thread, patience))
        return false;
    destroy(sweeper);
    return true;
}

const struct chunk_table *sweeper_table(const struct sweeper *sweeper)
{
    return &sweeper->table;
}

uint64_t sweeper_count_evictions(const struct sweeper *sweeper)
{
    return sweeper->n_evicted;
}

uint64_t sweeper_limit(const struct sweeper *sweeper)
{
    return sweeper->limit;
}

void sweeper_allow(struct sweeper *sweeper, uint64_t bytes)
{
    sweeper->allowance = bytes;
    struct chunk_header *header = sweeper->table.header;
    int64_t n_pages = (int64_t)(bytes / CHUNK_PAGE_BYTES);
    if (n_pages < header->limit)
        header->limit = n_pages;
    if (n_pages < header->n_pages)
        pthread_cond_signal(&sweeper->woken);
}

void sweeper_add_reader(struct sweeper *sweeper, int *groups, size_t n_groups)
{
    pthread_mutex_lock(&sweeper->lock);
    for (int *folder = groups; folder < groups + n_groups; folder++) {
        uint64_t inode;
        if (!is_control_group(*folder, &inode))
            continue;
        for (size_t i = sweeper->n_groups; i-- > 0;)
            if (sweeper->groups[i].inode == inode || (i == 0 && sweeper->n_groups == MOST_GROUPS))
                forget_group(sweeper, i);
        sweeper->groups[sweeper->n_groups++] = (struct watched_group){*folder, inode};
        *folder = -1;
    }
    set_limit(sweeper);
    pthread_cond_signal(&sweeper->woken);
    pthread_mutex_unlock(&sweeper->lock);
}

void sweeper_drop(struct sweeper *sweeper, struct chunk_origin origin, bool is_urgent)
{
    pthread_mutex_lock(&sweeper->lock);
    if (is_urgent || sweeper->dropped.count < MOST_DROPPED)
        vector_push(&sweeper->dropped, origin);
    sweeper->n_urgent += is_urgent;
    if (is_urgent)
        pthread_cond_signal(&sweeper->woken);
    pthread_mutex_unlock(&sweeper->lock);
}

bool sweeper_has_urgent_work(struct sweeper *sweeper)
{
    pthread_mutex_lock(&sweeper->lock);
    bool has_work = sweeper->n_urgent > sweeper->n_urgent_done;
    pthread_mutex_unlock(&sweeper->lock);
    return has_work;
}
