#include "server/request.h"

#include <stdio.h>

#include "proto/wire/segment.h"
#include "server/daemon.h"
#include "server/inventory.h"

struct request {
    struct connection *connection;
    uint64_t id;
    struct cursor arguments;
    struct frame *frame;
};

static const char other_user[] =
    "the daemon serves only the user who started it, as it lacks --shared";

static struct buffer *begin(const struct request *request, size_t n_values)
{
    return reply_begin(&request->connection->link.channel, request->id, n_values);
}

static bool end(const struct request *request)
{
    connection_end_reply(request->connection);
    return true;
}

static bool refuse(const struct request *request, int status, const char *cause)
{
    connection_refuse(request->connection, request->id, status, cause);
    return true;
}

static bool turn_away(const struct request *request, int status, const char *cause)
{
    return !refuse(request, status, cause);
}

static bool serve_hello(struct request *request)
{
    struct connection *connection = request->connection;
    char cause[128];
    if (decode_uint(&request->arguments, UINT64_MAX) != PROTOCOL_VERSION) {
        snprintf(cause, sizeof cause, "h5cached %s speaks only version %d of the protocol",
                 H5C_VERSION_STRING, PROTOCOL_VERSION);
        return turn_away(request, H5C_ERR_PROTOCOL, cause);
    }
    if (!connection->user->is_served && !connection->user->is_admin)
        return turn_away(request, H5C_ERR_PERMISSION, other_user);
    if (connection->over_limit) {
        snprintf(cause, sizeof cause, "the daemon is at its limit of %zu connections",
                 connection->daemon->budget.max_connections);
        return turn_away(request, H5C_ERR_LIMIT, cause);
    }
    if (!connection_may_give_fd(connection))
        return turn_away(request, H5C_ERR_LIMIT,
                         "this user's readers have left too many replies unread");
    void *page = NULL;
    int fd = segment_writable(COUNTER_PAGE_BYTES);
    if (fd < 0 || segment_map_writable(fd, COUNTER_PAGE_BYTES, &page)) {
        fd_close(&fd);
        return turn_away(request, H5C_ERR_LIMIT, "the daemon cannot make a counter page");
    }
    connection->counters = page;
    struct buffer *out = begin(request, 2);
    encode_uint(out, PROTOCOL_VERSION);
    encode_int(out, getpid());
    connection_give_segment(connection, &fd, 0);
    return end(request);
}

static bool serve_ping(struct request *request)
{
    struct buffer *out = begin(request, 2);
    encode_text(out, H5C_VERSION_STRING);
    encode_int(out, getpid());
    return end(request);
}

static bool serve_stats(struct request *request)
{
    stats_write(begin(request, 1), request->connection->daemon);
    return end(request);
}

static bool serve_stop(struct request *request)
{
    if (!request->connection->user->is_admin)
        return refuse(request, H5C_ERR_PERMISSION,
                      "only root and the daemon's own account may stop it");
    daemon_stop(request->connection->daemon);
    encode_int(begin(request, 1), getpid());
    return end(request);
}

static bool serve_ask(struct request *request)
{
    struct ask ask;
    ask_decode(&request->arguments, &ask);
    if (!cursor_ok(&request->arguments))
        return false;
    if (!request->connection->user->is_served)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    if (!spread_fits(ask.spread, request->frame->n_fds))
        return refuse(request, H5C_ERR_PROTOCOL, "an ask must carry one descriptor for each file");
    ask_start(request->connection, request->id, &ask, request->frame);
    return true;
}

static bool serve_catalog(struct request *request)
{
    struct claim claim;
    stamp_decode(&request->arguments, &claim.stamp);
    uint64_t n_had = decode_uint(&request->arguments, UINT64_MAX);
    claim_decode_rest(&request->arguments, &claim);
    if (!cursor_ok(&request->arguments) || request->frame->n_fds != 1)
        return false;
    if (!request->connection->user->is_served)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    ask_for_catalog(request->connection, request->id, &claim.stamp, n_had, request->frame->fds[0]);
    return true;
}

static bool serve_files(struct request *request)
{
    struct cursor query = decode_array(&request->arguments);
    enum file_scope scope = decode_uint(&query, FILES_RECENT);
    uint64_t after = decode_uint(&query, UINT64_MAX);
    if (!cursor_ok(&query))
        return false;
    inventory_write_files(begin(request, 2), request->connection->user, scope, after);
    return end(request);
}

static bool serve_clients(struct request *request)
{
    inventory_write_clients(begin(request, 1), request->connection->user);
    return end(request);
}

static bool serve_evict(struct request *request)
{
    if (request->connection->eviction.under_way)
        return refuse(request, H5C_ERR_LIMIT, "this connection has an eviction under way");
    return eviction_start(request->connection, request->id, &request->arguments);
}

static bool (*const operations[])(struct request *) = {
    [OP_HELLO] = serve_hello, [OP_PING] = serve_ping,       [OP_STATS] = serve_stats,
    [OP_STOP] = serve_stop,   [OP_ASK] = serve_ask,         [OP_CATALOG] = serve_catalog,
    [OP_FILES] = serve_files, [OP_CLIENTS] = serve_clients, [OP_EVICT] = serve_evict,
};

bool request_serve(struct connection *connection, struct frame *frame)
{
    struct request request = {.connection = connection, .frame = frame};
    request.arguments = parser_start(&connection->daemon->parser, frame->body, REQUEST_MAX_VALUES);
    uint64_t operation = decode_uint(&request.arguments, UINT64_MAX);
    request.id = decode_uint(&request.arguments, UINT64_MAX);
    if (!cursor_ok(&request.arguments))
        return false;
    if ((operation == OP_HELLO) != !connection->counters)
        return turn_away(&request, H5C_ERR_PROTOCOL, "the greeting must come first, and once");
    if (operation >= LENGTH(operations))
        return refuse(&request, H5C_ERR_UNSUPPORTED, "this daemon does not know the operation");
    connection->turn_is_over = operation == OP_STATS || operation >= OP_FILES;
    return operations[operation](&request);
}
