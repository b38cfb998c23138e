/* Operators' requests, for h5cctl. Not part of the public interface. */
#ifndef CLIENT_CONTROL_H
#define CLIENT_CONTROL_H

#include "h5cclient.h"
#include "proto/message.h"

/* Gets the values after a successful reply's status, which last only for the call. */
typedef void control_handler(struct reader *values, void *context);

/*
 * Sends [operation, id], or [operation, id, argument] if `argument` holds an encoded value, and
 * waits for the reply. `handler` may be NULL. A failure is reported as by the public functions.
 */
int control_call(h5c_client *client, enum operation operation, struct bytes argument,
                 control_handler *handler, void *context);

/* The socket that the client reached. */
const char *control_socket(const h5c_client *client);

#endif
