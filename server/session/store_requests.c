#include "server/session/store_requests.h"

#include "server/pool/handles.h"

void store_requests_send_tables(struct session *session, uint64_t id, uint64_t serial_had)
{
    uint64_t serial;
    const struct table_stack *stack =
        store_tables(session_store(session), session->user->uid, &serial);
    if (!stack) {
        session_refuse(session, id, H5C_ERR_UNSUPPORTED, "this daemon hands out no tables");
        return;
    }
    /* One that leaves them unread would hold on to tables that the budget has let go. */
    bool is_news = serial != serial_had && session->unread_fds.amount <= 1;
    int copies[MOST_RECORD_TABLES];
    size_t n = 0;
    while (is_news && n < stack->count &&
           (copies[n] = fcntl(stack->tables[n]->fd, F_DUPFD_CLOEXEC, 0)) >= 0)
        n++;
    struct buffer *out = reply_begin(&session->link.channel, id, 2);
    encode_uint(out, serial);
    encode_array(out, n);
    for (size_t i = 0; i < n; i++) {
        encode_array(out, 2);
        encode_uint(out, stack->tables[i]->content.size);
        encode_bool(out, stack->tables[i]->was_stored);
        session_give_segment(session, &copies[i], 0); /* the store has been charged for it */
    }
    session_end_reply(session);
}

void store_requests_start_sync(struct session *session, uint64_t id, bool clear)
{
    struct user *user = session->user;
    if (session->sync.ticket) {
        session_refuse(session, id, H5C_ERR_LIMIT, "this connection is waiting for the store");
        return;
    }
    while (clear && user->cache.versions.first)
        handles_drop_version((struct version *)user->cache.versions.first);
    session->sync = (struct store_wait){store_sync(session_store(session), user->uid, clear), id,
                                        monotonic_ns()};
    if (!session->sync.ticket)
        session_refuse(session, id, H5C_ERR_NO_MEMORY, "the daemon is out of memory");
}

static void send_report(struct session *session, uint64_t id, const struct store_report *report)
{
    const struct options *options = session->user->pool->options;
    struct buffer *out = reply_begin(&session->link.channel, id, 6);
    encode_text(out, options->store ? options->store : "");
    encode_bool(out, options->store_is_named);
    encode_uint(out, report->n_files);
    encode_uint(out, report->bytes);
    encode_uint(out, options->store_size);
    encode_text(out, report->error ? store_problem(report->error) : "");
    session_end_reply(session);
}

void store_requests_proceed(struct session *session)
{
    struct store_wait *wait = &session->sync;
    const struct store_report *report =
        store_outcome(session_store(session), session->user->uid, wait->ticket);
    if (report)
        send_report(session, wait->request_id, report);
    else if (monotonic_ns() - wait->started_at > STORE_PATIENCE)
        session_refuse(session, wait->request_id, H5C_ERR_TIMEOUT,
                       "the store's file system is slow, or stuck");
    else
        return;
    wait->ticket = 0;
}
