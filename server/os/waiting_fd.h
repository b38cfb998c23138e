/*
 * Readers' descriptors that are kept for background work. Each is closed within milliseconds of its
 * file's deletion. The loop polls for deletions, because adding an inotify watch can wait on a file
 * system, uses the user's quota, and needs the right to read the file.
 */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "proto/util/base.h"

/* All zeros holds no descriptor. */
struct waiting_fd {
    bool is_held;
    int fd;
    TAILQ_ENTRY(waiting_fd) in_turn;
};

bool waiting_fds_start(struct event_base *base);
void waiting_fds_stop(void);

/* Takes over `*fd`, and sets it to -1. */
void waiting_fd_init(struct waiting_fd *held, int *fd);
/* Gives the descriptor to the caller. -1 if there is none, as after its file's deletion. */
int waiting_fd_take(struct waiting_fd *held);
void waiting_fd_deinit(struct waiting_fd *held);
