/* The listening socket, and its name in the file system. */
#pragma once

#include <sys/stat.h>

#include "proto/wire/endpoint.h"

struct listener {
    struct sockaddr_un address;
    int socket;
    int folder;        /* so that the name can be found after a chdir */
    struct stat bound; /* the socket file's status just after bind */
    bool named;
    bool inherited; /* from a service manager, which owns the socket file */
};

enum listen_result {
    LISTEN_OK,
    LISTEN_TAKEN,  /* a running daemon listens on the path */
    LISTEN_FAILED, /* the cause has been logged */
};

/* A NULL `path` means the user's private socket. A socket from a service manager overrides `path`.
 * Call listener_deinit whatever the result. */
enum listen_result listener_init(struct listener *listener, const char *path, bool for_everybody);
/* Removes the socket file, unless another daemon has replaced it. */
void listener_unlink(struct listener *listener);
void listener_deinit(struct listener *listener);
