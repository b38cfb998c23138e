/* The operations of docs/protocol.md: one table, with a handler for each. */
#ifndef SERVER_SESSION_OPERATIONS_H
#define SERVER_SESSION_OPERATIONS_H

#include "server/session/session.h"

/* False if the session must end. */
bool operation_handle(struct session *session, struct frame *frame);

#endif
