#include "client/src/daemon/tracing.h"

#include <errno.h>

#include "client/src/daemon/connection.h"

static int queue(h5c_client *client, struct channel *channel, const struct trace_event *event)
{
    struct buffer encoded = {0};
    trace_event_encode(&encoded, event);
    int error = -channel_flush(channel);
    if (error || encoded.failed || encoded.size > TRACE_EVENT_MOST_BYTES) {
        client->n_lost_events++;
    } else {
        struct buffer *out = request_begin(channel, OP_EVENT, 0, 2);
        encode_uint(out, atomic_exchange(&client->n_lost_events, 0));
        encode_bytes(out, encoded.data, encoded.size);
        if (!(error = -channel_end(channel)))
            error = -channel_flush(channel);
    }
    buffer_deinit(&encoded);
    return error;
}

void trace_send(h5c_client *client, struct trace_event event)
{
    event.ended_at = clock_ns(CLOCK_REALTIME);
    struct connection *connection;
    if (connection_acquire(client, USUAL_DAEMON, ONLY_IF_PROMPT, &connection)) {
        client->counters->counts[COUNT_WATCHERS] = 0; /* the daemon has gone */
        return;
    }
    int error = connection->is_outdated ? 0 : queue(client, &connection->channel, &event);
    (error && error != EAGAIN ? connection_discard : connection_release)(client, connection);
}
