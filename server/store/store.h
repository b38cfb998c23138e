/*
 * The store, as the event loop sees it. Each user's store has a write queue of new answers, and
 * tables of the records that are in memory. One thread does all else, a task at a time, and the
 * loop never waits for it. So a stuck store costs one short wait, and the answers that overflow the
 * queue.
 *
 * Files are not loaded until they have proved useful. Until then an ask waits while the thread
 * looks its keys up on disk. With no folder there are still tables, if readers can have them.
 */
#pragma once

#include <event2/event.h>

#include "server/setup/options.h"
#include "server/store/store_task.h"

/* `on_progress` is called from the loop after each task. NULL if resources ran out. */
struct store *store_new(const struct options *options, struct budget *budget,
                        struct event_base *base, void (*on_progress)(void *), void *context);
/* Starts the thread, and the first listing of the folder. */
bool store_start(struct store *store);
/* Writes what is left, unless that takes too long. Takes NULL. */
void store_free(struct store *store);
/* To be called several times a second. */
void store_tick(struct store *store, int64_t now);
/* Drops the oldest table of the user who has the most. False if there is none. */
bool store_shed(struct store *store);

/* A reader has come or gone: write the user's new answers, and on arrival list the folder. */
void store_note_reader(struct store *store, uid_t uid, bool has_come);
/* Whether a request should wait longer for the first listing, or for a search (ticket 0: none). */
bool store_is_loading(struct store *store, uid_t uid, uint64_t ticket);
/* Whether a search would find nothing that the tables lack. */
bool store_is_all_loaded(struct store *store, uid_t uid);
/* Has the answers brought from disk into tables. Returns a ticket, or 0 if there is no search. */
uint64_t store_search(struct store *store, uid_t uid, const struct expected_stamp *expected,
                      const struct bytes *questions, size_t n_questions);

/* The answer lasts until the loop's next round. The expected stamp must be a settled version's. */
bool store_get(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, struct answer *answer);
/* Keeps a copy, unless the thread has fallen far behind. Then it returns false. */
bool store_put(struct store *store, uid_t uid, const struct expected_stamp *expected,
               struct bytes question, const struct answer *answer);
/* A number that changes when answers may have been lost, and are worth putting again; or 0. */
uint64_t store_epoch(struct store *store, uid_t uid);
/* How many answers store_get has given that were read from the folder. */
uint64_t store_hit_count(const struct store *store);

/* The user's tables, or NULL. `*serial` changes when they do. */
const struct table_stack *store_tables(struct store *store, uid_t uid, uint64_t *serial);
/* Drops tables, and has the folder listed anew: those of one user, or with NULL of all. */
void store_evict(struct store *store, const uid_t *uid);

/* Has the user's folder written and loaded, or emptied. Returns a ticket, or 0 if memory ran out.
 */
uint64_t store_sync(struct store *store, uid_t uid, bool clear);
/* NULL until the ticket's task is done. */
const struct store_report *store_outcome(struct store *store, uid_t uid, uint64_t ticket);
/* How much of a user's folder is used: less than --store-size if --memory is too small for it. */
uint64_t store_usable_bytes(const struct store *store);
/* Why a report's error keeps the store from working. */
const char *store_problem(int error);
