#include "server/connection.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "server/closer.h"
#include "server/daemon.h"
#include "server/dispatch.h"
#include "server/log.h"
#include "server/request.h"

#define MAX_JOB_WEIGHT 64
#define MAX_JOB_BYTES REQUEST_MAX_BYTES
#define MAX_UNSENT_BYTES (256 * KIB)
#define MAX_STRAY_FDS 1024
#define OVER_LIMIT_CONNECTIONS 8 /* let in only to be told why not */
#define GREETING_PATIENCE (10 * SECOND)
#define STALL_TIME SECOND
#define HOARD_BYTES (64 * KIB)

static void refund_segments(struct connection *connection)
{
    connection->daemon->budget.segment_bytes -= connection->segment_bytes;
    connection->user->segment_bytes -= connection->segment_bytes;
    connection->user->n_unread_fds -= connection->n_unread_fds;
    connection->segment_bytes = connection->n_unread_fds = 0;
}

static void set_held_fds(struct connection *connection, size_t n)
{
    connection->daemon->connections.held_fds += n - connection->held_fds;
    connection->user->n_fds += n - connection->held_fds;
    connection->held_fds = n;
}

static void connection_free(struct connections *connections, struct connection *connection)
{
    for (struct job *job = LIST_FIRST(&connection->jobs), *next; job; job = next) {
        next = LIST_NEXT(job, in_connection);
        (job->number ? ask_detach : dispatch_drop)(job);
    }
    if (connection->counters) {
        tallies_collect(connection);
        stats_add_page(connection->daemon->counts.of_readers, connection->counters);
        munmap(connection->counters, COUNTER_PAGE_BYTES);
    }
    int socket = connection->link.channel.socket;
    if (connection->daemon->options.is_shared && connection->n_unread_fds > 0 &&
        !socket_is_drained(socket))
        leftovers_add(connection->user, socket, connection->n_unread_fds,
                      connection->segment_bytes);
    refund_segments(connection);
    link_deinit(&connection->link);
    TAILQ_REMOVE(&connections->all, connection, in_daemon);
    connections->n--;
    connection->user->n_connections--;
    set_held_fds(connection, 0);
    connections->last_left_at = monotonic_ns();
    free(connection);
}

static void check_segments_taken(struct connection *connection)
{
    const struct channel *channel = &connection->link.channel;
    if (connection->n_unread_fds > 0 && channel_unsent(channel) == 0 &&
        socket_is_drained(channel->socket))
        refund_segments(connection);
}

bool connection_may_give_fd(struct connection *connection)
{
    if (budget_may_give_fd(connection->user))
        return true;
    struct connection *other;
    TAILQ_FOREACH (other, &connection->daemon->connections.all, in_daemon)
        if (other->user == connection->user)
            check_segments_taken(other);
    return budget_may_give_fd(connection->user);
}

static bool may_take_request(const struct connection *connection)
{
    return !connection->finished && !connection->turn_is_over &&
           connection->job_weight < MAX_JOB_WEIGHT && connection->job_bytes < MAX_JOB_BYTES &&
           channel_unsent(&connection->link.channel) < MAX_UNSENT_BYTES &&
           connection->segment_bytes < budget_connection_share(connection->daemon);
}

/* Returns whether it stopped for lack of a whole frame. */
static bool take_requests(struct connection *connection)
{
    struct channel *channel = &connection->link.channel;
    while (may_take_request(connection)) {
        struct frame frame;
        int rc = channel_next(channel, &frame);
        if (rc == 0 && channel_stray_fds(channel) <= MAX_STRAY_FDS)
            return true;
        if (rc <= 0 || !request_serve(connection, &frame))
            connection->finished = true;
    }
    return false;
}

/* A UNIX socket may be the client's own end, or carry it. We would never see that client die. */
static bool keeps_unix_socket(const struct channel *channel, size_t n_newest)
{
    const int *fds = channel->in_fds.items;
    size_t end = channel->in_fds.count;
    for (size_t i = end - MIN(n_newest, channel_waiting_fds(channel)); i < end; i++) {
        int domain;
        if (getsockopt(fds[i], SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 &&
            domain == AF_UNIX)
            return true;
    }
    return false;
}

/* Returns whether to watch for more input. */
static bool take_input(struct connection *connection)
{
    struct link *link = &connection->link;
    if (!take_requests(connection))
        return false;
    if (link->readable && !budget_has_fds(connection->user)) {
        closer_hurry();
        link_retry(link);
        return false;
    }
    size_t n_old_fds = channel_waiting_fds(&link->channel);
    connection->finished = link_receive(link) != 0;
    size_t n_new_fds = channel_waiting_fds(&link->channel) - n_old_fds;
    bool wants_input = take_requests(connection);
    connection->finished |= keeps_unix_socket(&link->channel, n_new_fds);
    return wants_input;
}

static void serve(struct link *link)
{
    struct connection *connection = CONTAINER_OF(link, struct connection, link);
    struct connections *connections = &connection->daemon->connections;
    check_segments_taken(connection);
    connection->turn_is_over = false;
    bool wants_input = take_input(connection);
    if (connection->eviction.under_way)
        eviction_proceed(connection);
    bool was_held_back = !may_take_request(connection);
    if (link_flush(link) || connection->finished) {
        connection_free(connections, connection);
        return;
    }
    if (was_held_back && may_take_request(connection))
        link_wake(link);
    else
        link_watch_input(link, wants_input);
    if (connection->turn_is_over)
        link_defer(link);
    else if (connection->n_unread_fds > 0)
        link_retry(link);
    set_held_fds(connection, channel_held_fds(&link->channel));
}

/* Makes room for a user by ending the quietest connection of one who has more. */
static bool displace_for(const struct user *newcomer)
{
    struct daemon *daemon = newcomer->daemon;
    FOREACH_USER (user, &daemon->users)
        user->weight = user->n_connections > newcomer->n_connections + 1 ? user->n_connections : 0;
    const struct user *victim = users_take_heaviest(&daemon->users);
    if (!victim)
        return false;
    struct connection *connection, *quietest = NULL;
    TAILQ_FOREACH (connection, &daemon->connections.all, in_daemon)
        if (connection->user == victim &&
            (!quietest || connection->replied_at < quietest->replied_at))
            quietest = connection;
    if (quietest)
        connection_free(&daemon->connections, quietest);
    return quietest;
}

void connection_accept(struct daemon *daemon, int socket)
{
    struct connections *connections = &daemon->connections;
    struct ucred peer;
    struct user *user = NULL;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0)
        user = user_obtain(daemon, peer.uid);
    bool over_limit = connections->n >= daemon->budget.max_connections &&
                      !(user && (user->is_served || user->is_admin) && displace_for(user));
    struct connection *connection = NULL;
    if (user && connections->n < daemon->budget.max_connections + OVER_LIMIT_CONNECTIONS)
        connection = malloc(sizeof *connection);
    if (!connection) {
        closer_release(socket);
        closer_hurry();
        return;
    }
    *connection = (struct connection){
        .daemon = daemon, .pid = peer.pid, .user = user, .over_limit = over_limit};
    connection->connected_at = connection->replied_at = monotonic_ns();
    if (!link_init(&connection->link, &daemon->loop, socket, REQUEST_MAX_BYTES, serve)) {
        free(connection);
        return;
    }
    TAILQ_INSERT_TAIL(&connections->all, connection, in_daemon);
    connections->n++;
    user->n_connections++;
}

static void note_reply(struct connection *connection, int rc)
{
    connection->finished |= rc != 0;
    connection->replied_at = monotonic_ns();
    link_wake(&connection->link);
}

void connection_end_reply(struct connection *connection)
{
    note_reply(connection, channel_end(&connection->link.channel));
}

void connection_refuse(struct connection *connection, uint64_t id, int status, const char *cause)
{
    note_reply(connection, reply_failure(&connection->link.channel, id, status, cause));
}

void connection_give_segment(struct connection *connection, int *fd, uint64_t size)
{
    channel_give_fd(&connection->link.channel, fd);
    connection->n_unread_fds++;
    connection->user->n_unread_fds++;
    connection->segment_bytes += size;
    connection->user->segment_bytes += size;
    connection->daemon->budget.segment_bytes += size;
}

/* How much of something would come free if the connection were ended; 0 to spare it. */
typedef uint64_t burden(const struct connection *connection, int64_t now);

static bool is_stalled(const struct connection *connection, int64_t now)
{
    return now - connection->replied_at > STALL_TIME;
}

static uint64_t held_memory(const struct connection *connection, int64_t now)
{
    const struct channel *channel = &connection->link.channel;
    /* Ending a connection does not free the segments in its socket, so they are never urgent. */
    uint64_t bytes = channel->in.size - channel->in_taken + channel_unsent(channel) +
                     connection->job_bytes +
                     (is_stalled(connection, now) ? connection->segment_bytes : 0);
    return bytes > HOARD_BYTES ? bytes : 0;
}

static uint64_t stalled_memory(const struct connection *connection, int64_t now)
{
    /* Its jobs are no excuse if they wait for the room that its own untaken segments fill. */
    bool waits_for_us = connection->job_weight > 0 && connection->segment_bytes == 0;
    return is_stalled(connection, now) && !waits_for_us ? held_memory(connection, now) : 0;
}

static uint64_t idle_fds(const struct connection *connection, int64_t now)
{
    (void)now;
    return connection->job_weight == 0 ? connection->held_fds : 0;
}

static bool shed(struct connections *connections, burden *weigh, const char *what)
{
    int64_t now = monotonic_ns();
    struct connection *connection, *worst = NULL;
    const struct table *users = NULL;
    TAILQ_FOREACH (connection, &connections->all, in_daemon) {
        connection->user->weight += weigh(connection, now);
        users = &connection->daemon->users;
    }
    const struct user *user = users ? users_take_heaviest(users) : NULL;
    TAILQ_FOREACH (connection, &connections->all, in_daemon)
        if (connection->user == user && (!worst || weigh(connection, now) > weigh(worst, now)))
            worst = connection;
    if (!worst)
        return false;
    log_line("ending a connection of user %u, which holds %s that others need", worst->user->uid,
             what);
    connection_free(connections, worst);
    return true;
}

bool connections_shed_memory(struct connections *connections, bool urgent)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &connections->all, in_daemon)
        check_segments_taken(connection);
    return shed(connections, urgent ? held_memory : stalled_memory, "memory");
}

bool connections_shed_fds(struct connections *connections)
{
    return shed(connections, idle_fds, "descriptors");
}

void connections_tick(struct connections *connections, int64_t now)
{
    leftovers_sweep(&connections->leftovers, false);
    for (struct connection *connection = TAILQ_FIRST(&connections->all), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, in_daemon);
        if (!connection->counters && !connection->link.readable &&
            now - connection->replied_at > GREETING_PATIENCE)
            connection_free(connections, connection);
    }
}

void connections_close(struct connections *connections)
{
    for (struct connection *connection = TAILQ_FIRST(&connections->all), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, in_daemon);
        connection_free(connections, connection);
    }
    leftovers_sweep(&connections->leftovers, true);
}
