/* What a daemon says about itself. */
#pragma once

#include "client/ctl/base/diagnostics.h"
#include "proto/wire/encoding.h"

/* Sanitized, so that it needs no escaping in a terminal, in JSON or in a metric's label. */
struct version_text {
    char text[64];
};

struct daemon_identity {
    struct version_text release, hdf5;
    uint64_t pid;
};

struct version_text decode_version(struct cursor *values);

/* Returns the library's status. */
int identity_fetch(h5c_client *client, struct daemon_identity *identity);
