/* What readers and operators ask of the store. Each user reaches only their own part of it. */
#pragma once

#include "server/session/session.h"

/* Whether the frame was put back, to be handled again once the store's files have been searched. */
bool store_requests_delay_ask(struct session *session, const struct ask *ask,
                              const struct frame *frame);
/* Replies with the user's tables, unless they still have that serial. */
void store_requests_send_tables(struct session *session, uint64_t id, uint64_t serial_had,
                                bool is_revocable);
void store_requests_start_sync(struct session *session, uint64_t id, bool clear);
/* Replies to the sync once the store is through, or has taken too long. */
void store_requests_proceed(struct session *session);
