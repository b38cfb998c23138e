/* What readers and operators ask of the store. Each user reaches only their own part of it. */
#pragma once

#include "server/session/session.h"

/* Replies with the user's tables, unless they still have that serial. */
void store_requests_send_tables(struct session *session, uint64_t id, uint64_t serial_had);
void store_requests_start_sync(struct session *session, uint64_t id, bool clear);
/* Replies to that once the store is through, or has taken too long. */
void store_requests_proceed(struct session *session);
