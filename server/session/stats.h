/* The values of the figures in proto/rpc/figures.h, gathered from the layers that count them. */
#pragma once

#include "server/session/session.h"

/* Writes the map of a stats reply. */
void stats_write(struct buffer *out, const struct sessions *sessions);
