/* Decides when reports are sent. The reports of consecutive quick jobs go together, which spares
 * the daemon a wake-up for each. If a job turns out slow, a timer sends the waiting reports. */
#pragma once

#include "proto/wire/channel.h"

bool outbox_init(struct channel *channel);
/* Returns 0, or a negative errno if the daemon has gone. */
int outbox_flush(void);
/* Sends an empty frame. If the daemon has gone, the next outbox_flush says so. */
void outbox_nudge(void);

/* Between these two calls, do not touch the channel's output. Returns as outbox_flush does. */
int outbox_begin_work(void);
void outbox_end_work(void);
