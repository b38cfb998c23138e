/* The operations of docs/protocol.md: one table, with a handler for each. */
#pragma once

#include "server/session/session.h"

/* False if the session must end. */
bool operation_handle(struct session *session, struct frame *frame);
