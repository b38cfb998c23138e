/* An operator's eviction, whose reply waits until the files are really closed. */
#pragma once

#include "server/session/session.h"

/* Takes the request's arguments. False if they are malformed. */
bool eviction_start(struct session *session, uint64_t id, struct cursor *arguments);
/* Replies if the time has come, and otherwise gives the session another turn soon. */
void eviction_proceed(struct session *session);
