#include "h5creport.h"

#include "client/src/daemon/tally.h"
#include "client/src/daemon/tracing.h"
#include "client/src/daemon/usage.h"

void tools_count_open(h5c_client *client, const char *path, unsigned native_for,
                      bool is_open_already)
{
    tally_attach();
    usage_count(client, COUNT_CONNECTOR_FILES, !is_open_already);
    if (native_for)
        usage_count_reason(client, native_for, 1, path);
    tools_trace(client, &(struct trace_event){.file = path, .left_for = native_for});
}

bool tools_is_traced(const h5c_client *client)
{
    return is_traced(client);
}

void tools_trace(h5c_client *client, const struct trace_event *event)
{
    if (is_traced(client)) {
        PUBLIC_CALL;
        trace_send(client, *event);
    }
}
