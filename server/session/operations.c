#include "server/session/operations.h"

#include <stdio.h>

#include "proto/util/control_group.h"
#include "proto/wire/segment.h"
#include "server/pool/dispatch.h"
#include "server/pool/reclaim.h"
#include "server/session/asks.h"
#include "server/session/eviction.h"
#include "server/session/inventory.h"
#include "server/session/stats.h"
#include "server/session/store_requests.h"
#include "server/session/watchers.h"

struct incoming {
    struct session *session;
    uint64_t id;
    struct cursor arguments;
    struct frame *frame;
};

static const char other_user[] =
    "the daemon serves only the user who started it, as it lacks --shared";

static struct buffer *begin(const struct incoming *request, size_t n_values)
{
    return reply_begin(&request->session->link.channel, request->id, n_values);
}

static bool end(const struct incoming *request)
{
    session_end_reply(request->session);
    return true;
}

static bool refuse(const struct incoming *request, int status, const char *cause)
{
    session_refuse(request->session, request->id, status, cause);
    return true;
}

static bool turn_away(const struct incoming *request, int status, const char *cause)
{
    return !refuse(request, status, cause);
}

static bool handle_hello(struct incoming *request)
{
    struct session *session = request->session;
    char cause[128];
    if (decode_uint(&request->arguments, UINT64_MAX) != PROTOCOL_VERSION) {
        snprintf(cause, sizeof cause, "h5cached %s speaks only version %d of the protocol",
                 H5C_VERSION_STRING, PROTOCOL_VERSION);
        return turn_away(request, H5C_ERR_PROTOCOL, cause);
    }
    if (!session->user->may_read && !session->user->is_admin)
        return turn_away(request, H5C_ERR_PERMISSION, other_user);
    if (session->over_limit) {
        snprintf(cause, sizeof cause, "the daemon is at its limit of %zu connections",
                 session->user->pool->budget->max_connections);
        return turn_away(request, H5C_ERR_LIMIT, cause);
    }
    if (!session_may_give_fd(session))
        return turn_away(request, H5C_ERR_LIMIT,
                         "this user's readers have left too many replies unread");
    void *page = NULL;
    int fd = segment_writable(COUNTER_PAGE_BYTES);
    if (fd < 0 || segment_map_writable(fd, COUNTER_PAGE_BYTES, &page)) {
        fd_close(&fd);
        return turn_away(request, H5C_ERR_LIMIT, "the daemon cannot make a counter page");
    }
    session->counters = page;
    watchers_greet(session);
    if (session->user->may_read)
        store_note_reader(session_store(session), session->user->uid, true);
    struct buffer *out = begin(request, 4);
    encode_uint(out, PROTOCOL_VERSION);
    encode_int(out, getpid());
    encode_uint(out, PROTOCOL_REVISION);
    encode_uint(out, H5C_HDF5_SERIES);
    session_give_segment(session, &fd, 0);
    return end(request);
}

static bool handle_ping(struct incoming *request)
{
    struct buffer *out = begin(request, 3);
    encode_text(out, H5C_VERSION_STRING);
    encode_int(out, getpid());
    encode_text(out, request->session->sessions->pool->options->hdf5_version);
    return end(request);
}

static bool handle_stats(struct incoming *request)
{
    struct buffer *out = begin(request, 2);
    stats_write(out, request->session->sessions);
    /* The release stays outside the map of figures, whose values must all be numbers. */
    encode_text(out, request->session->sessions->pool->options->hdf5_version);
    return end(request);
}

static bool handle_stop(struct incoming *request)
{
    if (!request->session->user->is_admin)
        return refuse(request, H5C_ERR_PERMISSION,
                      "only root and the daemon's own account may stop it");
    sessions_stop(request->session->sessions);
    encode_int(begin(request, 1), getpid());
    return end(request);
}

static bool handle_ask(struct incoming *request)
{
    struct ask ask;
    ask_decode(&request->arguments, &ask);
    if (!cursor_ok(&request->arguments))
        return false;
    bool may_read = request->session->user->may_read;
    if (ask.mode >= ASK_BACKGROUND) { /* it has no reply, so a bad one ends the session */
        bool is_valid = may_read && !ask.multi_file && request->frame->n_fds == 1;
        if (is_valid)
            asks_defer(request->session, &ask, request->frame);
        return is_valid;
    }
    if (!may_read)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    if (!multi_file_fits(ask.multi_file, request->frame->n_fds))
        return refuse(request, H5C_ERR_PROTOCOL, "an ask must carry one descriptor for each file");
    if (!store_requests_delay_ask(request->session, &ask, request->frame))
        asks_start(request->session, request->id, &ask, request->frame);
    return true;
}

static bool handle_files(struct incoming *request)
{
    struct cursor query = decode_array(&request->arguments);
    enum file_scope scope = decode_uint(&query, FILES_RECENT);
    uint64_t after = decode_uint(&query, UINT64_MAX);
    if (!cursor_ok(&query))
        return false;
    inventory_write_files(begin(request, 2), request->session, scope, after);
    return end(request);
}

static bool handle_clients(struct incoming *request)
{
    inventory_write_clients(begin(request, 1), request->session);
    return end(request);
}

static bool handle_evict(struct incoming *request)
{
    if (request->session->eviction.under_way)
        return refuse(request, H5C_ERR_LIMIT, "this connection has an eviction under way");
    return eviction_start(request->session, request->id, &request->arguments);
}

static bool handle_tables(struct incoming *request)
{
    uint64_t serial_had = decode_uint(&request->arguments, UINT64_MAX);
    bool is_revocable = request->arguments.left > 0 && decode_bool(&request->arguments);
    if (!cursor_ok(&request->arguments))
        return false;
    if (!request->session->user->may_read)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    store_requests_send_tables(request->session, request->id, serial_had, is_revocable);
    return true;
}

static bool handle_store(struct incoming *request)
{
    bool clear = decode_bool(&request->arguments);
    if (!cursor_ok(&request->arguments))
        return false;
    if (!request->session->user->may_read)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    store_requests_start_sync(request->session, request->id, clear);
    return true;
}

static bool handle_line(struct incoming *request)
{
    if (!request->session->user->may_read)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    asks_open_line(request->session, request->id);
    return true;
}

static bool handle_chunks(struct incoming *request)
{
    struct session *session = request->session;
    struct user *user = session->user;
    struct chunk_applicant applicant = {.uid = user->uid,
                                        .account = &user->held,
                                        .socket = session->link.channel.socket,
                                        .rights = decode_uint(&request->arguments, UINT64_MAX),
                                        .fds = request->frame->fds,
                                        .n_fds = request->frame->n_fds};
    if (!cursor_ok(&request->arguments) || applicant.n_fds == 0 ||
        applicant.n_fds > 1 + MOST_LIMITED_GROUPS)
        return false;
    if (!user->may_read)
        return refuse(request, H5C_ERR_PERMISSION, other_user);
    if (user->pool->options->chunk_cache == 0)
        return refuse(request, H5C_ERR_UNSUPPORTED, "the chunk cache is off");
    reclaim_chunks(user->pool);
    size_t index_bytes;
    int fd = session_may_give_fd(session)
                 ? chunk_caches_join(&user->pool->chunks, &applicant, &index_bytes)
                 : -1;
    if (fd < 0)
        return refuse(request, H5C_ERR_LIMIT, "the daemon has no chunk cache to spare");
    encode_uint(begin(request, 1), index_bytes);
    session_give_segment(session, &fd, 0);
    return end(request);
}

static bool handle_trace(struct incoming *request)
{
    if (!watcher_start(request->session))
        return refuse(request, H5C_ERR_LIMIT, "you have too many traces running");
    watcher_take_events(request->session, begin(request, 2));
    return end(request);
}

static bool handle_event(struct incoming *request)
{
    uint64_t n_lost = decode_uint(&request->arguments, UINT32_MAX);
    struct bytes event = decode_bytes(&request->arguments);
    if (cursor_ok(&request->arguments))
        watchers_relay(request->session, n_lost, event);
    return cursor_ok(&request->arguments);
}

static const struct {
    bool (*handle)(struct incoming *request); /* false if the session must end */
    bool is_costly;                           /* a costly request ends the session's turn */
} operations[] = {
    [OP_HELLO] = {handle_hello, false},    [OP_PING] = {handle_ping, false},
    [OP_STATS] = {handle_stats, true},     [OP_STOP] = {handle_stop, false},
    [OP_ASK] = {handle_ask, false},        [OP_FILES] = {handle_files, true},
    [OP_CLIENTS] = {handle_clients, true}, [OP_EVICT] = {handle_evict, true},
    [OP_TABLES] = {handle_tables, false},  [OP_STORE] = {handle_store, true},
    [OP_LINE] = {handle_line, true},       [OP_CHUNKS] = {handle_chunks, true},
    [OP_TRACE] = {handle_trace, true},     [OP_EVENT] = {handle_event, false},
};

bool operation_handle(struct session *session, struct frame *frame)
{
    struct incoming request = {.session = session, .frame = frame};
    request.arguments = parser_start(&session->link.loop->parser, frame->body, REQUEST_MAX_VALUES);
    uint64_t operation = decode_uint(&request.arguments, UINT64_MAX);
    request.id = decode_uint(&request.arguments, UINT64_MAX);
    if (!cursor_ok(&request.arguments))
        return false;
    if ((operation == OP_HELLO) != !session->counters)
        return turn_away(&request, H5C_ERR_PROTOCOL, "the greeting must come first, and once");
    /* Hang up if a descriptor came: such a request may expect no reply, and would misread one. */
    if (operation >= LENGTH(operations) || !operations[operation].handle)
        return (frame->n_fds > 0 ? turn_away : refuse)(&request, H5C_ERR_UNSUPPORTED,
                                                       "this daemon does not know the operation");
    dispatch_read_journals(session->sessions->pool);
    session->turn_is_over = operations[operation].is_costly;
    return operations[operation].handle(&request);
}
