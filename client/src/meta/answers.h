/* Fetches what the daemon knows of a file with many datasets all at once, and looks things up. */
#ifndef CLIENT_META_ANSWERS_H
#define CLIENT_META_ANSWERS_H

#include "client/src/daemon/exchange.h"

/* Fetches the file's catalog if that seems better than `n_wanted` more questions. */
void catalog_consider(struct source *source, size_t n_wanted);
/* Passes the handler the answer, if the catalog has it, and sets the query's status. */
bool catalog_answer(struct query *query, answer_handler *handler);

#endif
