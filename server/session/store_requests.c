#include "server/session/store_requests.h"

#include "proto/rpc/question.h"
#include "proto/wire/segment.h"
#include "server/pool/handles.h"

bool store_requests_delay_ask(struct session *session, const struct ask *ask,
                              const struct frame *frame)
{
    struct store *store = session_store(session);
    struct user *user = session->user;
    bool was_delayed = session->search_ticket;
    session->search_ticket = 0;
    if (was_delayed || !ask->expected.fingerprint || store_is_all_loaded(store, user->uid))
        return false;
    struct version *version = version_find(&user->cache, &ask->expected.stamp);
    struct bytes unknown[ASK_MAX_QUESTIONS + 1], alternative = {0};
    size_t n = 0;
    struct answer answer;
    for (const struct bytes *each = ask->questions; each < ask->questions + ask->n_questions;
         each++) {
        if (question_reads_data(*each) || (version && version_get(version, *each, &answer)))
            continue;
        unknown[n++] = *each;
        if (!alternative.size && (alternative = question_alternative(*each)).size)
            unknown[n++] = alternative;
    }
    session->search_ticket = store_search(store, user->uid, &ask->expected, unknown, n);
    if (session->search_ticket)
        channel_put_back(&session->link.channel, frame);
    return session->search_ticket;
}

void store_requests_send_tables(struct session *session, uint64_t id, uint64_t serial_had,
                                bool is_revocable)
{
    uint64_t serial;
    const struct table_stack *stack =
        store_tables(session_store(session), session->user->uid, &serial);
    if (!stack || !is_revocable) {
        session_refuse(session, id, H5C_ERR_UNSUPPORTED, "this daemon hands out no such tables");
        return;
    }
    /* A reader that leaves its replies unread must not pile up descriptors in flight. */
    bool is_news = serial != serial_had && session->unread_fds.amount <= 1;
    int copies[MOST_RECORD_TABLES];
    size_t n = 0;
    while (is_news && n < stack->count &&
           (copies[n] = segment_reopen(stack->tables[n]->fd, O_RDONLY)) >= 0)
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
    struct buffer *out = reply_begin(&session->link.channel, id, 10);
    encode_text(out, options->store ? options->store : "");
    encode_bool(out, options->store_is_named);
    encode_uint(out, report->n_files);
    encode_uint(out, report->bytes);
    encode_uint(out, options->store_size);
    encode_text(out, report->error ? store_problem(report->error) : "");
    encode_uint(out, store_usable_bytes(session_store(session)));
    encode_uint(out, report->written_bytes);
    encode_uint(out, report->dropped_bytes);
    encode_uint(out, report->refused_bytes);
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
