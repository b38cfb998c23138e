#include "server/request.h"

#include <stdio.h>

#include "proto/segment.h"
#include "server/daemon.h"

struct request {
    struct connection *connection;
    uint64_t id;
    struct reader arguments;
    struct frame *frame;
};

static const char other_user[] = "the daemon serves only the user who started it";

static struct writer *begin(const struct request *request, size_t n_values)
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
    if (read_uint(&request->arguments, UINT64_MAX) != PROTOCOL_VERSION) {
        snprintf(cause, sizeof cause, "h5cached %s speaks only version %d of the protocol",
                 H5C_VERSION_STRING, PROTOCOL_VERSION);
        return turn_away(request, H5C_ERR_PROTOCOL, cause);
    }
    if (!connection->user && connection->uid != 0)
        return turn_away(request, H5C_ERR_PERMISSION, other_user);
    if (connection->over_limit) {
        snprintf(cause, sizeof cause, "the daemon is at its limit of %zu connections",
                 connection->daemon->budget.max_connections);
        return turn_away(request, H5C_ERR_LIMIT, cause);
    }
    void *page = NULL;
    int fd = segment_writable(COUNTER_PAGE_BYTES);
    if (fd < 0 || segment_map_writable(fd, COUNTER_PAGE_BYTES, &page)) {
        fd_close(&fd);
        return turn_away(request, H5C_ERR_LIMIT, "the daemon cannot make a counter page");
    }
    connection->counters = page;
    struct writer *writer = begin(request, 2);
    write_uint(writer, PROTOCOL_VERSION);
    write_int(writer, getpid());
    channel_give_fd(&connection->link.channel, &fd);
    return end(request);
}

static bool serve_ping(struct request *request)
{
    struct writer *writer = begin(request, 2);
    write_text(writer, H5C_VERSION_STRING);
    write_int(writer, getpid());
    return end(request);
}

static bool serve_stats(struct request *request)
{
    stats_write(begin(request, 1), request->connection->daemon);
    return end(request);
}

static bool serve_stop(struct request *request)
{
    daemon_stop(request->connection->daemon);
    write_int(begin(request, 1), getpid());
    return end(request);
}

static bool serve_ask(struct request *request)
{
    struct ask ask;
    ask_read(&request->arguments, &ask);
    if (!reader_ok(&request->arguments))
        return false;
    if (!request->connection->user)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    if (!spread_fits(ask.spread, request->frame->n_fds))
        return refuse(request, H5C_ERR_PROTOCOL, "an ask must carry one descriptor for each file");
    ask_start(request->connection, request->id, &ask, request->frame);
    return true;
}

static bool serve_catalog(struct request *request)
{
    struct stamp stamp;
    stamp_read(&request->arguments, &stamp);
    uint64_t n_had = read_uint(&request->arguments, UINT64_MAX);
    if (!reader_ok(&request->arguments) || request->frame->n_fds != 1)
        return false;
    if (!request->connection->user)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    ask_for_catalog(request->connection, request->id, &stamp, n_had, request->frame->fds[0]);
    return true;
}

static bool (*const operations[])(struct request *) = {
    [OP_HELLO] = serve_hello, [OP_PING] = serve_ping, [OP_STATS] = serve_stats,
    [OP_STOP] = serve_stop,   [OP_ASK] = serve_ask,   [OP_CATALOG] = serve_catalog,
};

bool request_serve(struct connection *connection, struct frame *frame)
{
    struct request request = {.connection = connection, .frame = frame};
    request.arguments = parser_start(&connection->daemon->parser, frame->body, REQUEST_MAX_VALUES);
    uint64_t operation = read_uint(&request.arguments, UINT64_MAX);
    request.id = read_uint(&request.arguments, UINT64_MAX);
    if (!reader_ok(&request.arguments))
        return false;
    if ((operation == OP_HELLO) != !connection->counters)
        return turn_away(&request, H5C_ERR_PROTOCOL, "the greeting must come first, and once");
    if (operation >= LENGTH(operations))
        return refuse(&request, H5C_ERR_UNSUPPORTED, "this daemon does not know the operation");
    return operations[operation](&request);
}
