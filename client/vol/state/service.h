/* The connector's one client. It starts no daemon, and does without one that is absent or slow. */
#pragma once

#include "h5cconnector.h"
#include "h5chold.h"

/* ANSWERED, or the reason to fall back to the native connector: a NATIVE_FOR_ counter. */
typedef unsigned fallback;
#define ANSWERED 0U

/* NULL while the connector is doing without the daemon. */
h5c_client *service_client(void);
/* The fallback for a library status. `otherwise` is for a failure of this request alone. */
fallback service_fallback(int status, fallback otherwise);

/* Records that the program lists links or attributes, so later walks gather those too. */
void service_note_browsing(void);
/* Whether what the program needs would go with the daemon, when the command ends. */
bool service_would_forget(void);
#define MOST_PATHS_TO_LEARN 32
/* Has the daemon learn these objects, and with `goes_below` all below. `file` is absolute. */
void service_learn(const char *file, int fd, const char *const *paths, size_t n_paths,
                   bool goes_below);
/* Whether the daemon was lately asked to learn this file. If so, it may send the saved asks. */
bool service_has_asked(const char *file);
/* Sends the saved-up asks without waiting, as libhdf5 or the program ends. */
void service_finish(void);
