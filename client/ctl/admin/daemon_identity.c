#include "client/ctl/admin/daemon_identity.h"

#include "h5ctools.h"

struct version_text decode_version(struct cursor *values)
{
    struct version_text version = {""};
    struct bytes sent = decode_bytes(values);
    for (size_t i = 0; i < MIN(sent.size, sizeof version.text - 1); i++) {
        char c = sent.data[i];
        version.text[i] = (char)(c >= ' ' && c <= '~' && c != '"' && c != '\\' ? c : '?');
    }
    return version;
}

static void take_identity(struct cursor *values, void *context)
{
    struct daemon_identity *identity = context;
    identity->release = decode_version(values);
    identity->pid = decode_uint(values, INT32_MAX);
    identity->hdf5 = decode_version(values);
}

int identity_fetch(h5c_client *client, struct daemon_identity *identity)
{
    return tools_control(client, OP_PING, (struct bytes){0}, take_identity, identity);
}
