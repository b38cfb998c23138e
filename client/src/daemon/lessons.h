/*
 * Questions that get no reply, for the daemon to answer when it has time. Waking it costs both
 * sides more than the rest, so they can be saved up. One thread at a time may use a client's.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/question.h"

/* About whichever version is at that absolute path when they are sent. */
void lessons_add(h5c_client *client, const char *path, const struct question *questions,
                 size_t n_questions);
/* Sends them if that can be done at once, and forgets them either way. */
void lessons_send(h5c_client *client, bool is_in_burst);
