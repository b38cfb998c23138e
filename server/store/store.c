#include "server/store/store.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "proto/util/foreach.h"
#include "proto/util/table.h"
#include "proto/util/threads.h"
#include "server/os/log.h"
#include "server/store/write_queue.h"

#define LOAD_PATIENCE (1500 * MILLISECOND) /* and up to a tick; a reader may give up after 2 s */
#define EXIT_WRITE_PATIENCE (2 * SECOND)
#define WRITE_INTERVAL SECOND
#define LISTING_INTERVAL SECOND
#define USER_IDLE_TIME (10 * SECOND)
#define TABLES_IN_SHARE 8
#define MOST_TABLE_BYTES (256 * MIB)
#define MOST_BODY_BYTES MIB

struct user_store {
    struct table_entry entry;
    TAILQ_ENTRY(user_store) in_turn;
    uid_t uid;
    struct account held;
    struct table_stack stack;
    store_files files; /* the task has them while it runs */
    uint64_t unloaded_bytes;
    struct store_work next;
    bool wants_write;
    uint64_t epoch, serial;                    /* of its contents, and of its stack */
    uint64_t ticket, ticket_done, list_ticket; /* the latest given, done, and of a first listing */
    int64_t patient_until;                     /* when requests stop waiting for their tickets */
    int64_t queued_at, listed_at, used_at;
    uint64_t search_cost;
    struct store_report report;
    int logged_error;
};

struct store {
    const struct options *options;
    struct budget *budget;
    struct table users;             /* by uid */
    TAILQ_HEAD(, user_store) turns; /* the user who has waited longest first */
    uint64_t last_serial, hits;
    void (*on_progress)(void *context);
    void *context;
    bool is_running, is_stopping;

    /* The task under way, unless `user` is NULL. */
    struct user_store *user;
    struct table_stack lent;
    uint64_t epoch, ticket;
    int64_t started_at;

    /* The task is the thread's from `work` being posted until `is_back`. */
    pthread_t thread;
    sem_t work;
    atomic_bool is_back, must_end;
    int done_fd;
    struct event *done_event;
    struct store_task task;
};

static void *run_tasks(void *argument)
{
    struct store *store = argument;
    while (TEMP_FAILURE_RETRY(sem_wait(&store->work)) == 0 && !store->must_end) {
        store_task_run(&store->task);
        store->is_back = true;
        eventfd_write(store->done_fd, 1);
    }
    return NULL;
}

static uint64_t most_table_bytes(const struct store *store)
{
    return MIN(store->budget->table_share / TABLES_IN_SHARE, MOST_TABLE_BYTES);
}

uint64_t store_usable_bytes(const struct store *store)
{
    /* A table is up to half as large again as its files. */
    return store->budget->table_share / 3 * 2;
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

static void adopt(struct store *store, struct user_store *user, struct record_table *table)
{
    table->references++;
    if (table->is_adopted)
        return;
    table->is_adopted = true;
    if (store->options->is_shared)
        fd_close(&table->fd);
    CHARGE(&table->bytes, &user->held, catalog_bytes, table->content.size);
    CHARGE(&table->share, &user->held, table_bytes, table->content.size);
    CHARGE(&table->fds, &user->held, fds, table->fd >= 0);
}

static uint64_t give_ticket(struct store *store, struct user_store *user)
{
    /* If the thread is stuck, requests have waited for it already. */
    user->patient_until = (store->user ? store->started_at : monotonic_ns()) + LOAD_PATIENCE;
    return user->ticket = ++store->last_serial;
}

static void want_listing(struct store *store, struct user_store *user)
{
    if (!store->options->store)
        return;
    user->next.lists = true;
    user->list_ticket = give_ticket(store, user);
}

static void start_task(struct store *store, struct user_store *user)
{
    const struct options *options = store->options;
    struct store_task *task = &store->task;
    *task = (struct store_task){.folder = {.uid = user->uid,
                                           .fd = -1,
                                           .most_bytes = options->store_size,
                                           .is_named = options->store_is_named,
                                           .files = user->files},
                                .work = user->next,
                                .most_table_bytes = most_table_bytes(store),
                                .usable_bytes = store_usable_bytes(store),
                                .makes_tables = !store->is_stopping,
                                .stack = user->stack,
                                .search_cost = user->search_cost,
                                .report = user->report};
    snprintf(task->folder.root, PATH_MAX, "%s", options->store ? options->store : "");
    user->next = (struct store_work){0};
    user->files = (store_files){0};
    user->wants_write = false;
    TAILQ_REMOVE(&store->turns, user, in_turn);
    TAILQ_INSERT_TAIL(&store->turns, user, in_turn);

    store->user = user;
    store->lent = user->stack;
    for (size_t i = 0; i < store->lent.count; i++)
        store->lent.tables[i]->references++;
    store->epoch = user->epoch;
    store->ticket = user->ticket;
    store->started_at = monotonic_ns();
    if (task->work.lists)
        user->listed_at = store->started_at;
    sem_post(&store->work);
}

static void send_next(struct store *store)
{
    if (store->user || !store->is_running)
        return;
    FOREACH (user, &store->turns, in_turn) {
        if (user->next.clears || (user->wants_write && user->next.queue.size > 0) ||
            ((user->next.lists || user->next.wanted.count > 0) && !store->is_stopping)) {
            start_task(store, user);
            return;
        }
    }
}

/* Skips the user whose task is under way: the task's references would keep the table alive. */
bool store_shed(struct store *store)
{
    struct user_store *heaviest = NULL;
    FOREACH (user, &store->turns, in_turn)
        if (user->stack.count > 0 && user != store->user &&
            (!heaviest || user->held.table_bytes > heaviest->held.table_bytes))
            heaviest = user;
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

static void take_report(struct store *store, struct user_store *user)
{
    store->task.report.refused_bytes = user->report.refused_bytes;
    user->report = store->task.report;
    int error = user->report.error;
    if (error && error != user->logged_error) {
        log_line("the store %s/%u does not work: %s", store->options->store, user->uid,
                 store_problem(error));
        user->logged_error = error;
    }
    user->ticket_done = store->ticket;
}

static void take_tables(struct store *store, struct user_store *user)
{
    struct store_task *task = &store->task;
    for (size_t i = 0; i < task->stack.count; i++)
        adopt(store, user, task->stack.tables[i]);
    if (store->epoch != user->epoch) { /* evicted meanwhile */
        release_all(&task->stack);
        vector_deinit(&task->folder.files);
        return;
    }
    if (task->stack.count != user->stack.count ||
        memcmp(task->stack.tables, user->stack.tables,
               user->stack.count * sizeof(struct record_table *)) != 0)
        user->serial = ++store->last_serial;
    release_all(&user->stack);
    user->stack = task->stack;
    user->files = task->folder.files;
    user->unloaded_bytes = task->unloaded_bytes;
    user->search_cost = task->search_cost;
    if (task->found_emptied)
        user->epoch = ++store->last_serial;
}

static void finish_task(struct store *store)
{
    eventfd_read(store->done_fd, &(eventfd_t){0});
    if (!atomic_exchange(&store->is_back, false))
        return;
    take_tables(store, store->user);
    take_report(store, store->user);
    release_all(&store->lent);
    store->user->used_at = monotonic_ns();
    store->user = NULL;
    while (store->budget->held.table_bytes > store->budget->table_share && store_shed(store))
        continue;
    send_next(store);
}

static void on_done(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct store *store = context;
    finish_task(store);
    store->on_progress(store->context);
}

static struct user_store *user_store_obtain(struct store *store, uid_t uid)
{
    struct user_store *user = (struct user_store *)table_find(&store->users, &uid, sizeof uid);
    if (user || !(user = malloc(sizeof *user)))
        return user;
    *user = (struct user_store){.uid = uid, .held.parent = &store->budget->held};
    if (!table_add(&store->users, &user->entry, &user->uid, sizeof uid)) {
        free(user);
        return NULL;
    }
    user->epoch = user->serial = ++store->last_serial;
    user->used_at = monotonic_ns();
    TAILQ_INSERT_TAIL(&store->turns, user, in_turn);
    want_listing(store, user);
    send_next(store);
    return user;
}

static void user_store_free(struct store *store, struct user_store *user)
{
    release_all(&user->stack);
    account_close(&user->held);
    buffer_deinit(&user->next.queue);
    vector_deinit(&user->next.wanted);
    vector_deinit(&user->files);
    TAILQ_REMOVE(&store->turns, user, in_turn);
    table_remove(&store->users, &user->entry);
    free(user);
}

/* NULL if tables would serve nobody. */
static struct user_store *user_store_in_use(struct store *store, uid_t uid)
{
    return store->options->store || !store->options->is_shared ? user_store_obtain(store, uid)
                                                               : NULL;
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
    store->is_running = thread_start(&store->thread, run_tasks, store);
    if (store->is_running && !store->options->is_shared)
        user_store_obtain(store, geteuid());
    return store->is_running;
}

static void write_what_is_left(struct store *store)
{
    int64_t now = monotonic_ns(), deadline = now + EXIT_WRITE_PATIENCE;
    if (store->user && now - store->started_at > EXIT_WRITE_PATIENCE)
        return;
    store->is_stopping = true;
    FOREACH (user, &store->turns, in_turn)
        user->wants_write = store->options->store != NULL;
    send_next(store);
    while (store->user && monotonic_ns() < deadline)
        if (await_fd(store->done_fd, POLLIN, deadline))
            finish_task(store);
}

void store_free(struct store *store)
{
    if (!store)
        return;
    write_what_is_left(store);
    bool is_stuck = store->user != NULL;
    for (size_t i = 0; is_stuck && i < store->lent.count; i++)
        refund(store->lent.tables[i]);
    FOREACH (user, &store->turns, in_turn)
        user_store_free(store, user);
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
    FOREACH (user, &store->turns, in_turn) {
        if (user->next.queue.size > 0)
            user->wants_write |= now - user->queued_at >= WRITE_INTERVAL;
        else if (store->options->is_shared && user->stack.count == 0 && !store->user &&
                 !user->next.lists && now - user->used_at > USER_IDLE_TIME)
            user_store_free(store, user);
    }
    send_next(store);
}

void store_note_reader(struct store *store, uid_t uid, bool has_come)
{
    struct user_store *user = user_store_in_use(store, uid);
    if (!user)
        return;
    user->used_at = monotonic_ns();
    user->wants_write = user->next.queue.size > 0;
    user->next.lists |=
        has_come && store->options->store && user->used_at - user->listed_at >= LISTING_INTERVAL;
    send_next(store);
}

bool store_is_loading(struct store *store, uid_t uid, uint64_t ticket)
{
    const struct user_store *user = user_store_in_use(store, uid);
    return user && user->ticket_done < MAX(ticket, user->list_ticket) &&
           monotonic_ns() < user->patient_until;
}

bool store_is_all_loaded(struct store *store, uid_t uid)
{
    const struct user_store *user = user_store_in_use(store, uid);
    return !user || user->unloaded_bytes == 0;
}

uint64_t store_search(struct store *store, uid_t uid, const struct expected_stamp *expected,
                      const struct bytes *questions, size_t n_questions)
{
    struct user_store *user = user_store_in_use(store, uid);
    if (!user || !record_keys_last(expected) ||
        (store->user && monotonic_ns() - store->started_at > LOAD_PATIENCE))
        return 0;
    size_t n_before = user->next.wanted.count;
    for (size_t i = 0; i < n_questions; i++) {
        struct record_key key = record_key_of(expected, questions[i]);
        if (!table_stack_find(&user->stack, &key, &(struct answer){0}))
            vector_push(&user->next.wanted, key);
    }
    uint64_t ticket = user->next.wanted.count > n_before ? give_ticket(store, user) : 0;
    send_next(store);
    return ticket;
}

bool store_get(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, struct answer *answer)
{
    const struct user_store *user = expected->fingerprint ? user_store_in_use(store, uid) : NULL;
    if (!user || user->stack.count == 0)
        return false;
    struct record_key key = record_key_of(expected, question);
    const struct record_table *table = table_stack_find(&user->stack, &key, answer);
    store->hits += table && table->was_stored;
    return table;
}

bool store_put(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, const struct answer *answer)
{
    struct user_store *user = user_store_in_use(store, uid);
    uint64_t most = most_table_bytes(store);
    if (!user || answer->body.size > MIN(MOST_BODY_BYTES, most / 2))
        return true;
    if (user->next.queue.size == 0)
        user->queued_at = monotonic_ns();
    /* While the thread is stuck, all users' queues together stay within the tables' share. */
    most = MIN(most, store->budget->table_share / MAX(table_count(&store->users), 1));
    bool fits = write_queue_append(&user->next.queue, expected, question, answer, most);
    user->report.refused_bytes += fits ? 0 : answer->body.size;
    if (!fits || user->next.queue.size > MIN(most / 4, STORE_FILE_MAX_BYTES)) {
        user->wants_write = true;
        send_next(store);
    }
    return fits;
}

uint64_t store_epoch(struct store *store, uid_t uid)
{
    const struct user_store *user = user_store_in_use(store, uid);
    return user ? user->epoch : 0;
}

uint64_t store_hit_count(const struct store *store)
{
    return store->hits;
}

const struct table_stack *store_tables(struct store *store, uid_t uid, uint64_t *serial)
{
    const struct user_store *user =
        store->options->is_shared ? NULL : user_store_obtain(store, uid);
    *serial = user ? user->serial : 0;
    return user ? &user->stack : NULL;
}

static void evict_user(struct store *store, struct user_store *user)
{
    release_all(&user->stack);
    vector_deinit(&user->files);
    user->next.n_evicted_bytes = user->next.queue.size;
    user->epoch = user->serial = ++store->last_serial;
    want_listing(store, user);
}

void store_evict(struct store *store, const uid_t *uid)
{
    FOREACH (user, &store->turns, in_turn)
        if (!uid || user->uid == *uid)
            evict_user(store, user);
    send_next(store);
}

uint64_t store_sync(struct store *store, uid_t uid, bool clear)
{
    struct user_store *user = user_store_obtain(store, uid);
    if (!user)
        return 0;
    if (clear) {
        buffer_deinit(&user->next.queue);
        evict_user(store, user);
    }
    user->next.clears |= clear;
    user->next.lists = user->next.loads_all = true;
    user->ticket = ++store->last_serial;
    send_next(store);
    return user->ticket;
}

const struct store_report *store_outcome(struct store *store, uid_t uid, uint64_t ticket)
{
    const struct user_store *user = user_store_obtain(store, uid);
    return user && user->ticket_done >= ticket ? &user->report : NULL;
}
