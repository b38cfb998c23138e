/* The connector's one client. It starts no daemon, and does without one that is absent or slow. */
#pragma once

#include "h5cconnector.h"
#include "h5chold.h"

/* ANSWERED, or why the native connector has to: one of the counters NATIVE_FOR_. */
typedef unsigned fallback;
#define ANSWERED 0U

/* NULL while the connector is doing without the daemon. */
h5c_client *service_client(void);
/* The fallback for a status of the library's. `otherwise` is for a failure of this request alone.
 */
fallback service_judge(int status, fallback otherwise);
void service_count(enum reader_counter counter);

/* The program lists links or reads attributes, so it will want those of other files too. */
void service_note_browsing(void);
#define MOST_PATHS_TO_LEARN 32
/* Has the daemon learn these objects, and with `goes_below` more. `file` is an absolute path. */
void service_learn(const char *file, const char *const *paths, size_t n_paths, bool goes_below);
/* Whether the daemon has lately been asked to learn this file. If so, all saved-up asks are sent.
 */
bool service_has_asked(const char *file);
/* Sends the saved-up asks without waiting, as libhdf5 or the program ends. */
void service_finish(void);
