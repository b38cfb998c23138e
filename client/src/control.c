#include "client/src/control.h"

#include "client/src/connection.h"

static int exchange(struct connection *connection, int64_t deadline, enum operation operation,
                    struct bytes argument, struct reply *reply)
{
    struct writer *writer = request_begin(&connection->channel, operation, 0, argument.size > 0);
    writer_append(writer, argument.data, argument.size);
    if (channel_end(&connection->channel))
        return FAIL_NO_MEMORY();
    return connection_await(connection, deadline, reply);
}

int control_call(h5c_client *client, enum operation operation, struct bytes argument,
                 control_handler *handler, void *context)
{
    PUBLIC_CALL;
    struct connection *connection;
    int rc = connection_acquire(client, USUAL_DAEMON, START_IF_ABSENT, &connection);
    if (rc)
        return conclude(rc, NULL, NULL);
    struct reply reply;
    int64_t timeout = client->timeout + (operation == OP_EVICT ? EVICT_PATIENCE : 0);
    rc = exchange(connection, monotonic_ns() + timeout, operation, argument, &reply);
    if (rc == H5C_OK && reply.status == H5C_OK && handler) {
        handler(&reply.values, context);
        rc = connection_parse_status(connection);
    }
    if (rc) {
        connection_discard(client, connection);
        return conclude(rc, NULL, NULL);
    }
    connection_release(client, connection);
    return conclude(reply.status > 0 ? H5C_ERR_PROTOCOL : reply.status, NULL, NULL);
}

const char *control_socket(const h5c_client *client)
{
    return client->reached.sun_path;
}
