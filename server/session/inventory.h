/* The lists of files and readers for h5cctl. A viewer gets only the rows that it may see. */
#pragma once

#include "server/session/session.h"

/* Writes two values: a page of the files that follow `after`, and where the next page starts. */
void inventory_write_files(struct buffer *out, const struct session *viewer, enum file_scope scope,
                           uint64_t after);
void inventory_write_clients(struct buffer *out, const struct session *viewer);
