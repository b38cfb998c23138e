/*
 * Decides when reports leave. While quick jobs follow one another their reports go together, which
 * spares the daemon a wake-up for each. If a job turns out slow, a timer sends what it holds up.
 */
#pragma once

#include "proto/wire/channel.h"

bool outbox_init(struct channel *channel);
/* Returns 0, or a negative errno if the daemon has gone. */
int outbox_flush(void);

/* Between these two, leave the channel's output alone. Returns like outbox_flush. */
int outbox_begin_work(void);
void outbox_end_work(void);
