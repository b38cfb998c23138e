/* The lists of files and readers that operators see. Each gets only what it may see. */
#ifndef SERVER_INVENTORY_H
#define SERVER_INVENTORY_H

#include "proto/rpc/message.h"
#include "server/user.h"

/* Writes two values: a page of the files that follow `after`, and where the next page starts. */
void inventory_write_files(struct buffer *out, const struct user *viewer, enum file_scope scope,
                           uint64_t after);
void inventory_write_clients(struct buffer *out, const struct user *viewer);

#endif
