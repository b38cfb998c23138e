/* The values of the figures in proto/rpc/figures.h, gathered from the layers that count them. */
#ifndef SERVER_SESSION_STATS_H
#define SERVER_SESSION_STATS_H

#include "server/session/session.h"

/* Writes the map of a stats reply. */
void stats_write(struct buffer *out, const struct sessions *sessions);

#endif
