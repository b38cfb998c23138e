/* The listening socket, and its name in the file system. */
#pragma once

#include <sys/stat.h>

#include "proto/wire/endpoint.h"

struct listener {
    struct sockaddr_un address;
    int socket;
    int folder;        /* so that the name can be found after a chdir */
    struct stat bound; /* what the name stood for when it was made */
    bool named;
    bool inherited; /* from a service manager, which keeps the name */
};

enum listen_result {
    LISTEN_OK,
    LISTEN_TAKEN,  /* a live daemon has the name */
    LISTEN_FAILED, /* the cause has been logged */
};

/*
 * A NULL `path` is the user's private socket, and a socket from a service manager overrides any.
 * Call listener_deinit whatever the result.
 */
enum listen_result listener_init(struct listener *listener, const char *path, bool for_everybody);
/* Removes the name, unless it has become somebody else's. */
void listener_unlink(struct listener *listener);
void listener_deinit(struct listener *listener);
