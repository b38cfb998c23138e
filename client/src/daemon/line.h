/*
 * The reader's end of a line to a worker. It carries one ask at a time. No failure of a line is an
 * error, since the daemon can be asked instead.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/line_page.h"
#include "proto/util/spin.h"

/* All zeros is no line. */
struct line {
    struct line_page *page;
    struct channel channel;
    uint64_t identity; /* see socket_identity */
    uint64_t last_id;
    struct spinner spinner;
    struct buffer reply; /* a copy of the last one, since the worker could change the page */

    /* What the kernel calls the file of the last ask. */
    struct buffer kernel_path;
    struct stamp named;
    size_t plain_folder_size; /* not 0 if the program spells its folder as the kernel does */
};

/* Tells our socket from whatever the program opens after closing it. */
uint64_t socket_identity(int socket);

/* Takes over `*socket` if it succeeds. */
bool line_init(struct line *line, int *socket, int page);
void line_deinit(struct line *line);
/* Closes the socket and frees nothing, for a line that a thread was using at a fork. */
void line_abandon(struct line *line);

/*
 * Sends the ask with a descriptor of `file`, and waits for the reply, which is empty if the daemon
 * must be asked. H5C_ERR_NO_DAEMON if the line is of no more use; any other failure is the call's.
 */
int line_call(struct line *line, const h5c_client *client, const struct file *file,
              const struct ask *ask, const struct descriptor *descriptor);
