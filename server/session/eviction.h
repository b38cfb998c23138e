/* An operator's eviction, whose reply waits until the files are really closed. */
#pragma once

#include "server/session/session.h"

/* Decodes the request and starts the eviction. False if the arguments are malformed. */
bool eviction_start(struct session *session, uint64_t id, struct cursor *arguments);
/* Replies once the files are closed or time is up, and otherwise schedules another turn. */
void eviction_proceed(struct session *session);
