#include "server/store/store.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "proto/util/table.h"
#include "proto/util/threads.h"
#include "server/os/foreach.h"
#include "server/os/log.h"
#include "server/store/journal.h"

#define LOAD_PATIENCE (800 * MILLISECOND) /* and up to a tick */
#define EXIT_WRITE_PATIENCE (2 * SECOND)
#define FILING_INTERVAL SECOND
#define SCAN_INTERVAL SECOND
#define SHELF_IDLE_TIME (10 * SECOND)
#define TABLES_IN_SHARE 8
#define MOST_TABLE_BYTES (256 * MIB)
#define MOST_BODY_BYTES MIB

struct shelf {
    struct table_entry entry;
    TAILQ_ENTRY(shelf) in_turn;
    uid_t uid;
    struct account held;
    struct table_stack stack;
    store_files seen;
    struct buffer journal;
    size_t n_evicted_bytes;
    bool wants_filing, wants_scan, wants_clear;
    uint64_t epoch, serial;       /* of its contents, and of its stack */
    uint64_t ticket, ticket_done; /* the latest sync that was asked for, and that was done */
    int64_t loading_until;        /* 0 once the folder has been read */
    int64_t journal_since, scanned_at, used_at;
    struct store_report report;
    int logged_error;
};

struct store {
    const struct options *options;
    struct budget *budget;
    struct table shelves;      /* by uid */
    TAILQ_HEAD(, shelf) turns; /* the one that has waited longest first */
    uint64_t last_serial, hits;
    void (*on_progress)(void *context);
    void *context;
    bool is_running, is_stopping;

    /* The errand under way, if there is a shelf. */
    struct shelf *shelf;
    struct table_stack lent;
    uint64_t epoch, ticket;
    int64_t started_at;

    /* The errand is the thread's from `work` being posted until `is_back`. */
    pthread_t thread;
    sem_t work;
    atomic_bool is_back, must_end;
    int done_fd;
    struct event *done_event;
    struct errand errand;
};

static void *run_errands(void *argument)
{
    struct store *store = argument;
    while (TEMP_FAILURE_RETRY(sem_wait(&store->work)) == 0 && !store->must_end) {
        errand_run(&store->errand);
        store->is_back = true;
        eventfd_write(store->done_fd, 1);
    }
    return NULL;
}

static uint64_t most_table_bytes(const struct store *store)
{
    return MIN(store->budget->table_share / TABLES_IN_SHARE, MOST_TABLE_BYTES);
}

static void refund(struct record_table *table)
{
    charge_refund(&table->bytes);
    charge_refund(&table->share);
    charge_refund(&table->fds);
}

static void unreference(struct record_table *table)
{
    if (--table->references > 0)
        return;
    refund(table);
    record_table_free(table);
}

static void release_all(struct table_stack *stack)
{
    while (stack->count > 0)
        unreference(stack->tables[--stack->count]);
}

static void adopt(struct store *store, struct shelf *shelf, struct record_table *table)
{
    table->references++;
    if (table->is_adopted)
        return;
    table->is_adopted = true;
    if (store->options->is_shared)
        fd_close(&table->fd);
    CHARGE(&table->bytes, &shelf->held, catalog_bytes, table->content.size);
    CHARGE(&table->share, &shelf->held, table_bytes, table->content.size);
    CHARGE(&table->fds, &shelf->held, fds, table->fd >= 0);
}

static void want_load(struct store *store, struct shelf *shelf)
{
    /* If the thread is stuck, requests have waited for it already. */
    int64_t since = store->shelf ? store->started_at : monotonic_ns();
    shelf->wants_scan = store->options->store != NULL;
    shelf->loading_until = shelf->wants_scan ? since + LOAD_PATIENCE : 0;
}

static void start_errand(struct store *store, struct shelf *shelf)
{
    const struct options *options = store->options;
    struct errand *errand = &store->errand;
    *errand = (struct errand){.uid = shelf->uid,
                              .most_folder_bytes = options->store_size,
                              .room = store->budget->table_share,
                              .most_table_bytes = most_table_bytes(store),
                              .is_named = options->store_is_named,
                              .clears = shelf->wants_clear,
                              .scans = shelf->wants_scan && !store->is_stopping,
                              .makes_tables = !store->is_stopping,
                              .journal = shelf->journal,
                              .n_evicted_bytes = shelf->n_evicted_bytes,
                              .stack = shelf->stack,
                              .seen = shelf->seen};
    snprintf(errand->root, sizeof errand->root, "%s", options->store ? options->store : "");
    shelf->journal = (struct buffer){0};
    shelf->seen = (store_files){0};
    shelf->n_evicted_bytes = 0;
    shelf->wants_filing = shelf->wants_scan = shelf->wants_clear = false;
    TAILQ_REMOVE(&store->turns, shelf, in_turn);
    TAILQ_INSERT_TAIL(&store->turns, shelf, in_turn);

    store->shelf = shelf;
    store->lent = shelf->stack;
    for (size_t i = 0; i < store->lent.count; i++)
        store->lent.tables[i]->references++;
    store->epoch = shelf->epoch;
    store->ticket = shelf->ticket;
    store->started_at = monotonic_ns();
    if (errand->scans)
        shelf->scanned_at = store->started_at;
    sem_post(&store->work);
}

static void send_next(struct store *store)
{
    if (store->shelf || !store->is_running)
        return;
    FOREACH (shelf, &store->turns, in_turn) {
        if (shelf->wants_clear || (shelf->wants_filing && shelf->journal.size > 0) ||
            (shelf->wants_scan && !store->is_stopping)) {
            start_errand(store, shelf);
            return;
        }
    }
}

/* Tables that an errand has been lent would not come free. */
bool store_shed(struct store *store)
{
    struct shelf *heaviest = NULL;
    FOREACH (shelf, &store->turns, in_turn)
        if (shelf->stack.count > 0 && shelf != store->shelf &&
            (!heaviest || shelf->held.table_bytes > heaviest->held.table_bytes))
            heaviest = shelf;
    if (!heaviest)
        return false;
    unreference(heaviest->stack.tables[--heaviest->stack.count]);
    heaviest->serial = ++store->last_serial;
    return true;
}

const char *store_problem(int error)
{
    return error == EPERM ? "its folder is not this account's alone" : strerror(error);
}

static void take_report(struct store *store, struct shelf *shelf)
{
    shelf->report = store->errand.report;
    int error = shelf->report.error;
    if (error && error != shelf->logged_error) {
        log_line("the store %s/%u does not work: %s", store->options->store, shelf->uid,
                 store_problem(error));
        shelf->logged_error = error;
    }
    shelf->ticket_done = store->ticket;
}

static void take_tables(struct store *store, struct shelf *shelf)
{
    struct errand *errand = &store->errand;
    for (size_t i = 0; i < errand->stack.count; i++)
        adopt(store, shelf, errand->stack.tables[i]);
    if (store->epoch != shelf->epoch) { /* evicted meanwhile */
        release_all(&errand->stack);
        vector_deinit(&errand->seen);
        return;
    }
    if (errand->stack.count != shelf->stack.count ||
        memcmp(errand->stack.tables, shelf->stack.tables,
               shelf->stack.count * sizeof(struct record_table *)) != 0)
        shelf->serial = ++store->last_serial;
    release_all(&shelf->stack);
    shelf->stack = errand->stack;
    shelf->seen = errand->seen;
    if (errand->found_emptied)
        shelf->epoch = ++store->last_serial;
    if (errand->scans)
        shelf->loading_until = 0;
}

static void finish_errand(struct store *store)
{
    eventfd_read(store->done_fd, &(eventfd_t){0});
    if (!atomic_exchange(&store->is_back, false))
        return;
    take_tables(store, store->shelf);
    take_report(store, store->shelf);
    release_all(&store->lent);
    store->shelf->used_at = monotonic_ns();
    store->shelf = NULL;
    while (store->budget->held.table_bytes > store->budget->table_share && store_shed(store))
        continue;
    send_next(store);
}

static void on_done(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct store *store = context;
    finish_errand(store);
    store->on_progress(store->context);
}

static struct shelf *shelf_obtain(struct store *store, uid_t uid)
{
    struct shelf *shelf = (struct shelf *)table_find(&store->shelves, &uid, sizeof uid);
    if (shelf || !(shelf = malloc(sizeof *shelf)))
        return shelf;
    *shelf = (struct shelf){.uid = uid, .held.parent = &store->budget->held};
    if (!table_add(&store->shelves, &shelf->entry, &shelf->uid, sizeof uid)) {
        free(shelf);
        return NULL;
    }
    shelf->epoch = shelf->serial = ++store->last_serial;
    shelf->used_at = monotonic_ns();
    TAILQ_INSERT_TAIL(&store->turns, shelf, in_turn);
    want_load(store, shelf);
    send_next(store);
    return shelf;
}

static void shelf_free(struct store *store, struct shelf *shelf)
{
    release_all(&shelf->stack);
    account_close(&shelf->held);
    buffer_deinit(&shelf->journal);
    vector_deinit(&shelf->seen);
    TAILQ_REMOVE(&store->turns, shelf, in_turn);
    table_remove(&store->shelves, &shelf->entry);
    free(shelf);
}

/* NULL if tables would serve nobody. */
static struct shelf *shelf_in_use(struct store *store, uid_t uid)
{
    return store->options->store || !store->options->is_shared ? shelf_obtain(store, uid) : NULL;
}

struct store *store_new(const struct options *options, struct budget *budget,
                        struct event_base *base, void (*on_progress)(void *), void *context)
{
    struct store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    *store = (struct store){.options = options,
                            .budget = budget,
                            .on_progress = on_progress,
                            .context = context,
                            .done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    TAILQ_INIT(&store->turns);
    sem_init(&store->work, 0, 0);
    if (store->done_fd >= 0)
        store->done_event = event_new(base, store->done_fd, EV_READ | EV_PERSIST, on_done, store);
    if (store->done_event && event_add(store->done_event, NULL) == 0)
        return store;
    store_free(store);
    return NULL;
}

bool store_start(struct store *store)
{
    store->is_running = thread_start(&store->thread, run_errands, store);
    if (store->is_running && !store->options->is_shared)
        shelf_obtain(store, geteuid());
    return store->is_running;
}

static void write_what_is_left(struct store *store)
{
    int64_t now = monotonic_ns(), deadline = now + EXIT_WRITE_PATIENCE;
    if (store->shelf && now - store->started_at > EXIT_WRITE_PATIENCE)
        return;
    store->is_stopping = true;
    FOREACH (shelf, &store->turns, in_turn)
        shelf->wants_filing = store->options->store != NULL;
    send_next(store);
    while (store->shelf && monotonic_ns() < deadline)
        if (await_fd(store->done_fd, POLLIN, deadline))
            finish_errand(store);
}

void store_free(struct store *store)
{
    if (!store)
        return;
    write_what_is_left(store);
    bool is_stuck = store->shelf != NULL;
    for (size_t i = 0; is_stuck && i < store->lent.count; i++)
        refund(store->lent.tables[i]);
    FOREACH (shelf, &store->turns, in_turn)
        shelf_free(store, shelf);
    if (store->done_event)
        event_free(store->done_event);
    if (is_stuck) { /* the thread keeps the rest until the process ends */
        pthread_detach(store->thread);
        return;
    }
    store->must_end = true;
    sem_post(&store->work);
    if (store->is_running)
        pthread_join(store->thread, NULL);
    sem_destroy(&store->work);
    fd_close(&store->done_fd);
    free(store);
}

void store_tick(struct store *store, int64_t now)
{
    FOREACH (shelf, &store->turns, in_turn) {
        if (shelf->journal.size > 0)
            shelf->wants_filing |= now - shelf->journal_since >= FILING_INTERVAL;
        else if (store->options->is_shared && shelf->stack.count == 0 && !store->shelf &&
                 !shelf->wants_scan && now - shelf->used_at > SHELF_IDLE_TIME)
            shelf_free(store, shelf);
    }
    send_next(store);
}

void store_note_reader(struct store *store, uid_t uid, bool has_come)
{
    struct shelf *shelf = shelf_in_use(store, uid);
    if (!shelf)
        return;
    shelf->used_at = monotonic_ns();
    shelf->wants_filing = shelf->journal.size > 0;
    shelf->wants_scan |=
        has_come && store->options->store && shelf->used_at - shelf->scanned_at >= SCAN_INTERVAL;
    send_next(store);
}

bool store_is_loading(struct store *store, uid_t uid)
{
    const struct shelf *shelf = shelf_in_use(store, uid);
    return shelf && shelf->loading_until && monotonic_ns() < shelf->loading_until;
}

bool store_get(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, struct answer *answer)
{
    const struct shelf *shelf = expected->fingerprint ? shelf_in_use(store, uid) : NULL;
    if (!shelf || shelf->stack.count == 0)
        return false;
    struct record_key key = record_key_of(expected, question);
    const struct record_table *table = table_stack_find(&shelf->stack, &key, answer);
    store->hits += table && table->was_stored;
    return table;
}

void store_put(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, const struct answer *answer)
{
    struct shelf *shelf = shelf_in_use(store, uid);
    uint64_t most = most_table_bytes(store);
    if (!shelf || answer->body.size > MIN(MOST_BODY_BYTES, most / 2))
        return;
    if (shelf->journal.size == 0)
        shelf->journal_since = monotonic_ns();
    /* While the thread is stuck, all users' journals together stay within the tables' share. */
    most = MIN(most, store->budget->table_share / MAX(table_count(&store->shelves), 1));
    bool fits = journal_append(&shelf->journal, expected, question, answer, most);
    if (!fits || shelf->journal.size > most / 4) {
        shelf->wants_filing = true;
        send_next(store);
    }
}

uint64_t store_epoch(struct store *store, uid_t uid)
{
    const struct shelf *shelf = shelf_in_use(store, uid);
    return shelf ? shelf->epoch : 0;
}

uint64_t store_hit_count(const struct store *store)
{
    return store->hits;
}

const struct table_stack *store_tables(struct store *store, uid_t uid, uint64_t *serial)
{
    const struct shelf *shelf = store->options->is_shared ? NULL : shelf_obtain(store, uid);
    *serial = shelf ? shelf->serial : 0;
    return shelf ? &shelf->stack : NULL;
}

static void evict_shelf(struct store *store, struct shelf *shelf)
{
    release_all(&shelf->stack);
    vector_deinit(&shelf->seen);
    shelf->n_evicted_bytes = shelf->journal.size;
    shelf->epoch = shelf->serial = ++store->last_serial;
    want_load(store, shelf);
}

void store_evict(struct store *store, const uid_t *uid)
{
    FOREACH (shelf, &store->turns, in_turn)
        if (!uid || shelf->uid == *uid)
            evict_shelf(store, shelf);
    send_next(store);
}

uint64_t store_sync(struct store *store, uid_t uid, bool clear)
{
    struct shelf *shelf = shelf_obtain(store, uid);
    if (!shelf)
        return 0;
    if (clear) {
        buffer_deinit(&shelf->journal);
        evict_shelf(store, shelf);
    }
    shelf->wants_clear |= clear;
    shelf->wants_scan = true;
    shelf->ticket = ++store->last_serial;
    send_next(store);
    return shelf->ticket;
}

const struct store_report *store_outcome(struct store *store, uid_t uid, uint64_t ticket)
{
    const struct shelf *shelf = shelf_obtain(store, uid);
    return shelf && shelf->ticket_done >= ticket ? &shelf->report : NULL;
}
