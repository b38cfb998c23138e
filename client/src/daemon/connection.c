#include "client/src/daemon/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "client/src/base/lock.h"
#include "client/src/file/descriptor.h"
#include "proto/util/foreach.h"
#include "proto/wire/segment.h"

#define SPIN_TIME (200 * MICROSECOND)
#define PROMPT_TIME (250 * MILLISECOND)
#define RESTART_TIME (3 * SECOND)
#define RESTART_POLL_TIME (10 * MILLISECOND)
#define MOST_IDLE_CONNECTIONS 16

static bool is_intact(const struct connection *connection)
{
    return socket_identity(connection->channel.socket) == connection->identity;
}

static void unlist(h5c_client *client, struct connection *connection)
{
    TAILQ_REMOVE(&client->connections, connection, in_client);
    if (client->counting == connection) {
        client->counting = NULL;
        client->counters_unseen = true;
    }
}

static void destroy(struct connection *connection)
{
    if (!is_intact(connection))
        connection->channel.socket = -1;
    channel_deinit(&connection->channel);
    line_deinit(&connection->line);
    parser_deinit(&connection->parser);
    free(connection);
}

void connection_discard(h5c_client *client, struct connection *connection)
{
    library_lock();
    unlist(client, connection);
    destroy(connection);
    library_unlock();
}

size_t connections_close_idle(h5c_client *client)
{
    size_t n_closed = 0;
    FOREACH (connection, &client->connections, in_client) {
        if (connection->in_use)
            continue;
        unlist(client, connection);
        destroy(connection);
        n_closed++;
    }
    return n_closed;
}

void connections_close_all(h5c_client *client)
{
    connections_close_idle(client);
    /* Leak the rest: at a fork, another thread may have been half way through growing a buffer. */
    for (struct connection *connection; (connection = TAILQ_FIRST(&client->connections));) {
        unlist(client, connection); /* NOLINT(*.Malloc): the closed ones have left the list */
        if (is_intact(connection))
            close(connection->channel.socket);
        line_abandon(&connection->line);
    }
}

int connection_parse_status(const struct connection *connection)
{
    int rc = parser_status(&connection->parser);
    return PARSED(rc, "reply");
}

int connection_parse_reply(struct connection *connection, struct reply *reply)
{
    reply->values = parser_start(&connection->parser, reply->frame.body, WIRE_MAX_VALUES);
    reply->id = decode_uint(&reply->values, UINT64_MAX);
    reply->status = decode_status(&reply->values);
    if (reply->status) {
        struct bytes cause = decode_bytes(&reply->values);
        set_cause("%.*s", (int)cause.size, cause.data);
    }
    return connection_parse_status(connection);
}

static int fail_channel(int error)
{
    if (error == EPROTO || error == EMSGSIZE)
        return FAIL(H5C_ERR_PROTOCOL, "the daemon sent a malformed frame");
    if (error == ECONNRESET || error == EPIPE || descriptors_make_room(error))
        return FAIL(H5C_ERR_NO_DAEMON, "the daemon hung up");
    if (error == EBADF || error == ENOTSOCK)
        return FAIL(H5C_ERR_CHANGED, "the program closed a descriptor of the library's");
    return fail_errno(error, "cannot talk to the daemon");
}

int connection_await(struct connection *connection, int64_t deadline, struct reply *reply)
{
    struct channel *channel = &connection->channel;
    spinner_start(&connection->spinner, SPIN_TIME);
    for (;;) {
        int sent = channel_flush(channel), rc = channel_next(channel, &reply->frame);
        if (rc > 0)
            return connection_parse_reply(connection, reply);
        if (rc == 0)
            rc = channel_receive(channel);
        if (rc == 0)
            continue;
        if (rc != -EAGAIN)
            return fail_channel(-rc);
        if (sent && sent != -EAGAIN && sent != -ETOOMANYREFS)
            return fail_channel(-sent);

        int64_t now = monotonic_ns();
        if (now > deadline)
            return FAIL(H5C_ERR_TIMEOUT, "the daemon did not answer in time");
        if (spinner_turn(&connection->spinner))
            continue;
        if (check_interruption(connection->client))
            return H5C_ERR_INTERRUPTED;
        int64_t wake_at = now + (sent == -ETOOMANYREFS ? MILLISECOND : INTERRUPTION_POLL_TIME);
        await_fd(channel->socket, sent == -EAGAIN ? POLLIN | POLLOUT : POLLIN,
                 MIN(wake_at, deadline));
    }
}

int connection_call(struct connection *connection, int64_t deadline, struct reply *reply)
{
    return channel_end(&connection->channel) ? FAIL_NO_MEMORY()
                                             : connection_await(connection, deadline, reply);
}

/* Maps the newest connection's counter page over the old one, so threads keep a valid address. */
static int adopt_counter_page(h5c_client *client, struct connection *connection, int page)
{
    library_lock();
    void *address = client->counters;
    int error = -segment_map_writable(page, COUNTER_PAGE_BYTES, &address);
    if (!error) {
        if (!client->counters)
            client->counters = address;
        client->counting = connection;
        client->counters_unseen = false;
    }
    library_unlock();
    return error ? fail_channel(error) : H5C_OK;
}

/* One search for a daemon. */
struct dialling {
    h5c_client *client;
    enum route route;
    int64_t deadline;
    bool takes_older;
    struct connection *connection; /* the result */
};

/* A private status: the daemon is older than this install's own, and may read fewer files. */
#define IS_OLDER 1

static int greet(const struct dialling *dialling, struct connection *connection)
{
    encode_uint(request_begin(&connection->channel, OP_HELLO, 0, 1), PROTOCOL_VERSION);
    struct reply reply;
    int rc = connection_call(connection, dialling->deadline, &reply);
    if (rc || reply.status < 0)
        return rc ? rc : reply.status;
    if (reply.status || decode_uint(&reply.values, UINT64_MAX) != PROTOCOL_VERSION ||
        reply.frame.n_fds != 1)
        return FAIL(H5C_ERR_PROTOCOL, "the daemon speaks another version of the protocol");
    decode_uint(&reply.values, UINT64_MAX); /* the daemon's pid */
    connection->is_outdated =
        !reply.values.left || decode_uint(&reply.values, UINT64_MAX) < PROTOCOL_REVISION;
    if (!dialling->takes_older &&
        (connection->is_outdated ||
         (int64_t)decode_uint(&reply.values, INT64_MAX) < H5C_HDF5_SERIES))
        rc = IS_OLDER;
    else if (connection->route == USUAL_DAEMON)
        rc = adopt_counter_page(dialling->client, connection, reply.frame.fds[0]);
    fd_close(&reply.frame.fds[0]);
    return rc;
}

static bool is_run_by_another(int socket)
{
    struct ucred peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid != geteuid();
}

static int dial_and_greet(struct dialling *dialling, enum site site, bool may_start)
{
    h5c_client *client = dialling->client;
    int socket;
    struct sockaddr_un address;
    int rc = locate_daemon(client, site, may_start, dialling->deadline, &socket, &address);
    if (rc)
        return rc;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        close(socket);
        return FAIL_NO_MEMORY();
    }
    channel_init(&connection->channel, socket, REPLY_MAX_BYTES, NULL);
    connection->identity = socket_identity(socket);
    connection->client = client;
    connection->route = dialling->route;
    connection->is_foreign = is_run_by_another(socket);
    connection->in_use = true;
    spinner_init(&connection->spinner);
    library_lock();
    TAILQ_INSERT_TAIL(&client->connections, connection, in_client);
    library_unlock();

    rc = greet(dialling, connection);
    if (rc) {
        connection_discard(client, connection);
        return rc;
    }
    library_lock();
    if (dialling->route == USUAL_DAEMON)
        client->reached = address;
    library_unlock();
    dialling->connection = connection;
    return H5C_OK;
}

/* Installs share a daemon wherever they can, so this install's own daemon is tried last. */
static int dial_first_fit(struct dialling *dialling, bool may_start)
{
    bool no_start = dialling->client->no_start;
    int at_system = dial_and_greet(dialling, SYSTEM_SITE, false);
    /* If the system's daemon turns us away, go on as if the machine had none. */
    bool was_turned_away =
        at_system == H5C_ERR_PERMISSION ||
        (!no_start && (at_system == H5C_ERR_PROTOCOL || at_system == H5C_ERR_LIMIT));
    if (at_system != H5C_ERR_NO_DAEMON && at_system != IS_OLDER && !was_turned_away)
        return at_system;
    int at_user = dial_and_greet(dialling, USER_SITE, false);
    bool is_vacant = at_user == H5C_ERR_NO_DAEMON;
    if (!is_vacant && at_user != IS_OLDER && at_user != H5C_ERR_PROTOCOL)
        return at_user;

    dialling->takes_older = true;
    int rc = dial_and_greet(dialling, INSTALL_SITE, may_start && !is_vacant);
    if (rc == H5C_ERR_NO_DAEMON && is_vacant)
        rc = dial_and_greet(dialling, USER_SITE, may_start);
    /* An older daemon is better than none, and h5cctl must be able to reach one to stop it. */
    bool is_final = rc == H5C_ERR_NO_DAEMON && (may_start || no_start);
    if (is_final && (at_system == IS_OLDER || at_user == IS_OLDER))
        rc = dial_and_greet(dialling, at_system == IS_OLDER ? SYSTEM_SITE : USER_SITE, false);
    return rc;
}

static int dial(h5c_client *client, enum route route, enum patience patience,
                struct connection **connection)
{
    bool is_prompt = patience == ONLY_IF_PROMPT, may_start = !is_prompt && !client->no_start;
    struct dialling dialling = {
        .client = client,
        .route = route,
        .deadline = monotonic_ns() + MIN(is_prompt ? PROMPT_TIME : INT64_MAX, client->timeout),
        .takes_older = route == OWN_DAEMON || client->named_socket};
    int rc =
        dialling.takes_older
            ? dial_and_greet(&dialling, route == OWN_DAEMON ? INSTALL_SITE : NAMED_SITE, may_start)
            : dial_first_fit(&dialling, may_start);
    *connection = dialling.connection;
    return rc;
}

static struct connection *take_idle(h5c_client *client, enum route route)
{
    library_lock();
    bool needs_new_page = route == USUAL_DAEMON && !client->counting;
    struct connection *connection = needs_new_page ? NULL : TAILQ_FIRST(&client->connections);
    /* NOLINTNEXTLINE(*.Malloc): one that was discarded has left the list */
    while (connection && (connection->in_use || connection->route != route))
        connection = TAILQ_NEXT(connection, in_client);
    if (connection)
        connection->in_use = true;
    library_unlock();
    return connection;
}

/* Only calls early in an outage wait for a restart. Later ones fail at once. */
static bool may_still_return(h5c_client *client, bool reachable)
{
    int64_t now = monotonic_ns();
    library_lock();
    if (reachable || !client->unreachable_since)
        client->unreachable_since = reachable ? 0 : now;
    bool hopeful = now - client->unreachable_since < MIN(RESTART_TIME, client->timeout);
    library_unlock();
    return !reachable && hopeful;
}

int connection_acquire(h5c_client *client, enum route route, enum patience patience,
                       struct connection **connection)
{
    while ((*connection = take_idle(client, route))) {
        if (is_intact(*connection))
            return H5C_OK;
        connection_discard(client, *connection);
    }
    for (;;) {
        int rc = dial(client, route, patience, connection);
        if (patience != AWAIT_RESTART || !may_still_return(client, rc != H5C_ERR_NO_DAEMON))
            return rc;
        if (check_interruption(client))
            return H5C_ERR_INTERRUPTED;
        sleep_ns(RESTART_POLL_TIME);
    }
}

struct connection *connection_acquire_for_line(h5c_client *client)
{
    struct connection *connection = take_idle(client, USUAL_DAEMON);
    if (!connection || (connection->line.page && connection->misses.promise > 0))
        return connection;
    connection_release(client, connection);
    return NULL;
}

void connection_release(h5c_client *client, struct connection *connection)
{
    library_lock();
    size_t n_idle = 0;
    FOREACH (other, &client->connections, in_client)
        n_idle += !other->in_use;
    connection->in_use = false;
    if (n_idle >= MOST_IDLE_CONNECTIONS && connection != client->counting) {
        unlist(client, connection);
        destroy(connection);
    }
    library_unlock();
}

int connection_probe(h5c_client *client, enum route route, enum patience patience)
{
    struct connection *connection;
    int rc = connection_acquire(client, route, patience, &connection);
    if (rc == H5C_OK)
        connection_release(client, connection);
    return rc;
}
