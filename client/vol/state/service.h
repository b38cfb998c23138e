/* The connector's one client. It starts no daemon, and does without one that is absent or slow. */
#pragma once

#include "h5chold.h"
#include "h5crecall.h"

/* ANSWERED, or why the native connector has to: one of the counters NATIVE_FOR_. */
typedef unsigned fallback;
#define ANSWERED 0U

/* NULL while it is doing without. */
h5c_client *service_client(void);
/* What a status of the library's comes to. `otherwise` is for a failure of this request alone. */
fallback service_judge(int status, fallback otherwise);
void service_count(enum reader_counter counter);

/* The program lists links or reads attributes, so it will want those of other files too. */
void service_note_browsing(void);
#define MOST_PATHS_TO_LEARN 32
/* Has the daemon learn these objects, and with `goes_below` more. `file` is an absolute path. */
void service_learn(const char *file, const char *const *paths, size_t n_paths, bool goes_below);
/* What has been saved up in a burst of new files is wanted now. So it is when the program ends. */
void service_end_burst(void);
/* Whether that has been asked lately for the whole file. */
bool service_has_asked(const char *file);
