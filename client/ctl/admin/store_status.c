#include "client/ctl/admin/store_status.h"

#include <stdio.h>

static void take_text(struct cursor *values, char *text, size_t room)
{
    struct bytes bytes = decode_bytes(values);
    snprintf(text, room, "%.*s", (int)MIN(bytes.size, room), bytes.size ? bytes.data : "");
}

static void take_status(struct cursor *values, void *context)
{
    struct store_status *status = context;
    take_text(values, status->folder, sizeof status->folder);
    status->keeps_contents = decode_bool(values);
    status->n_files = decode_uint(values, UINT64_MAX);
    status->bytes = decode_uint(values, UINT64_MAX);
    status->most_bytes = decode_uint(values, UINT64_MAX);
    take_text(values, status->problem, sizeof status->problem);
    uint64_t *later[] = {&status->usable_bytes, &status->written_bytes, &status->dropped_bytes,
                         &status->refused_bytes};
    for (size_t i = 0; i < LENGTH(later); i++)
        *later[i] = values->left > 0 ? decode_uint(values, UINT64_MAX) : 0;
}

int store_status_fetch(h5c_client *client, bool clear, struct store_status *status)
{
    struct buffer argument = {0};
    encode_bool(&argument, clear);
    int rc = tools_control(client, OP_STORE, buffer_bytes(&argument), take_status, status);
    buffer_deinit(&argument);
    return rc;
}
