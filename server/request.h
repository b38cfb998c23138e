/* The operations of docs/protocol.md. */
#ifndef SERVER_REQUEST_H
#define SERVER_REQUEST_H

#include "server/connection.h"

/* False if the connection must end. */
bool request_serve(struct connection *connection, struct frame *frame);

#endif
