/*
 * The worker's ends of its lines. An ask that comes over one is an own job. Whatever needs the
 * daemon's judgement gets an empty reply at once, and the reader then asks the daemon.
 */
#pragma once

#include <poll.h>

#include "server/worker/running/ask_runner.h"

/* Maps and closes WORKER_KNOWN_FILES_FD. */
bool lines_init(void);
/* Carries out the rest of a JOB_LINE. A line that cannot be set up stays silent. */
void lines_add(struct cursor *in, const struct frame *frame);

bool lines_are_in_use(void);
/* Whether a reader has sent an ask. It takes no system call. `unless_about` may be NULL. */
bool lines_have_ask(const struct stamp *unless_about);
/* The CPU of the reader that was last served, if a line was. */
int lines_reader_cpu(void);
/* The first fills in entries and returns their number. The second follows the poll. */
size_t lines_watch(struct pollfd watched[MOST_LINES]);
void lines_note_input(const struct pollfd watched[MOST_LINES]);
/* Closes the descriptor that was kept for a follow-up. */
void lines_let_go(bool only_if_due);
/* Answers one ask on each line that has any. */
void lines_serve(void);
