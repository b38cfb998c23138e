/*
 * The store, as the event loop sees it. Each user has a shelf: a journal of new answers, and tables
 * of those that have been filed or read from disk. All else is done by one thread, an errand at a
 * time, and the loop never waits for it. So a store that is stuck costs the answers that overflow
 * the journal, and one short wait for the first load.
 *
 * With no folder there are still tables, if readers can have them.
 */
#pragma once

#include <event2/event.h>

#include "server/setup/options.h"
#include "server/store/errand.h"

/* `on_progress` is called from the loop after each errand. NULL if it fails. */
struct store *store_new(const struct options *options, struct budget *budget,
                        struct event_base *base, void (*on_progress)(void *), void *context);
/* Starts its thread, and the first load. */
bool store_start(struct store *store);
/* Writes what is left, unless that takes too long. Takes NULL. */
void store_free(struct store *store);
/* To be called several times a second. */
void store_tick(struct store *store, int64_t now);
/* Drops the oldest table of the user who has the most. False if there is none. */
bool store_shed(struct store *store);

/* A reader has come or gone: soon file the user's new answers, and on arrival look for others'. */
void store_note_reader(struct store *store, uid_t uid, bool has_come);
/* Whether the user's requests should wait a little longer for the folder to be read. */
bool store_is_loading(struct store *store, uid_t uid);

/* The answer lasts until the loop's next round. The claim must be of a settled version. */
bool store_get(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, struct answer *answer);
/* Keeps a copy, unless the thread has fallen far behind. */
void store_put(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, const struct answer *answer);
/* It changes when what has been put may be lost, and is worth putting again. 0: nothing is kept. */
uint64_t store_epoch(struct store *store, uid_t uid);
/* How many answers store_get has given that were read from the folder. */
uint64_t store_hit_count(const struct store *store);

/* The user's tables, or NULL. `*serial` changes when they do. */
const struct table_stack *store_tables(struct store *store, uid_t uid, uint64_t *serial);
/* Drops tables, and has the folder read anew: those of one user, or with NULL of all. */
void store_evict(struct store *store, const uid_t *uid);

/* Has the user's folder written and read, or emptied. Returns a ticket, or 0 if memory ran out. */
uint64_t store_sync(struct store *store, uid_t uid, bool clear);
/* NULL until that is done. */
const struct store_report *store_outcome(struct store *store, uid_t uid, uint64_t ticket);
/* Why a report's error keeps the store from working. */
const char *store_problem(int error);
