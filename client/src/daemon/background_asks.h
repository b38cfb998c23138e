/*
 * Asks whose answers only the daemon is to keep. Waking the daemon costs both sides more than all
 * the rest, so they can be saved up. Only one thread at a time may use a client's.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/question.h"

/* The questions are about whichever version is at that absolute path when they are sent. */
void background_asks_add(h5c_client *client, const char *path, const struct question *questions,
                         size_t n_questions);
/* Sends what has been saved up and forgets it. STATUS_AGAIN if the socket had no room for it. */
int background_asks_send(h5c_client *client, enum ask_mode mode);
