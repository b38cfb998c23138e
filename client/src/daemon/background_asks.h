/*
 * Asks whose answers only the daemon is to keep. Waking the daemon is most of their cost, so they
 * can be saved up and sent together. Only one thread at a time may call these, for one client.
 *
 * The daemon needs a descriptor with no lock. A local file is opened again for that. On a file
 * server that would take a round trip, so the ask is *parked* until the program closes the file.
 */
#pragma once

#include "client/src/file/source.h"
#include "proto/rpc/question.h"

/* Saves an ask about the file at the absolute `path`, which is held or open in libhdf5 as `fd`. */
void background_asks_add(h5c_client *client, const char *path, int fd,
                         const struct question *questions, size_t n_questions);
/* Sends the saved asks and forgets them. STATUS_AGAIN if the socket had no room for them. */
int background_asks_send(h5c_client *client, enum ask_mode mode);
