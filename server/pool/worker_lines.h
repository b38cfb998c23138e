/*
 * The daemon's part in lines. It keeps a copy of the worker's end of each, so that a reader hears
 * of a worker's death only once the daemon has judged it, and so that it can end any line at once.
 */
#pragma once

#include "server/pool/pool.h"

/* Both ends of a new line. Whoever takes a descriptor must close it. */
struct line_ends {
    int reader_socket, reader_page, worker_socket, worker_page;
};

/* Points `*home` at a new line to the worker, until that line ends. False if there is no room. */
bool worker_line_open(struct worker *worker, struct worker_line **home, struct line_ends *ends);
/* Takes NULL, and a free slot. */
void worker_line_end(struct worker_line *line);
void worker_lines_end_all(struct worker *worker);
/* Ends a line that too often asks what the daemon knows, since the daemon answers that faster. */
void worker_line_note_ask(struct worker_line *line, bool was_known);
/* Ends the lines that are idle, or lead to a worker out of service. */
void worker_lines_tick(struct worker *worker, int64_t now);
