#include "server/session/watchers.h"

#include "proto/rpc/trace_event.h"

#define MOST_FOR_USER 4
#define MOST_WAITING_BYTES MIB

static size_t count_watchers(const struct session *of)
{
    size_t n = 0;
    const struct session *each;
    LIST_FOREACH (each, &of->sessions->watchers, trace.in_watchers)
        n += each->user == of->user;
    return n;
}

void watchers_greet(struct session *reader)
{
    reader->counters->counts[COUNT_WATCHERS] = count_watchers(reader);
}

static void tell_readers(const struct session *watcher)
{
    struct session *each;
    TAILQ_FOREACH (each, &watcher->sessions->all, in_all)
        if (each->counters && each->user == watcher->user && each != watcher)
            watchers_greet(each);
}

bool watcher_start(struct session *session)
{
    if (!session->trace.is_on && count_watchers(session) < MOST_FOR_USER) {
        session->trace.is_on = true;
        LIST_INSERT_HEAD(&session->sessions->watchers, session, trace.in_watchers);
        tell_readers(session);
    }
    return session->trace.is_on;
}

void watcher_stop(struct session *session)
{
    if (!session->trace.is_on)
        return;
    session->trace.is_on = false;
    LIST_REMOVE(session, trace.in_watchers);
    buffer_deinit(&session->trace.events);
    tell_readers(session);
}

void watcher_take_events(struct session *session, struct buffer *out)
{
    struct session_trace *trace = &session->trace;
    bool is_whole = !trace->events.failed;
    encode_uint(out, trace->n_lost + (is_whole ? 0 : trace->n_events));
    encode_array(out, is_whole ? trace->n_events : 0);
    buffer_append(out, trace->events.data, is_whole ? trace->events.size : 0);
    buffer_deinit(&trace->events);
    trace->n_events = trace->n_lost = 0;
}

void watchers_relay(const struct session *reader, uint64_t n_lost, struct bytes event)
{
    struct session *watcher;
    LIST_FOREACH (watcher, &reader->sessions->watchers, trace.in_watchers) {
        struct session_trace *trace = &watcher->trace;
        if (watcher->user != reader->user)
            continue;
        bool fits = event.size <= TRACE_EVENT_MOST_BYTES && trace->events.size < MOST_WAITING_BYTES;
        trace->n_lost += n_lost + !fits;
        if (!fits)
            continue;
        encode_array(&trace->events, 2);
        encode_int(&trace->events, reader->pid);
        encode_bytes(&trace->events, event.data, event.size);
        trace->n_events++;
    }
}
