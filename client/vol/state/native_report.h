/* Tells the daemon's figures, the job's summary and `h5cctl trace` what has gone native, and why.
 */
#pragma once

#include "client/vol/state/native_files.h"

/* `file` is the native one, or NULL. `is_open_already` is for a handover. */
void report_open(const char *name, fallback why, void *file, bool is_open_already);

/* Returns the time if `h5cctl trace` is watching, and else 0. */
int64_t report_read_begins(void);
/* Call after a native read if report_read_begins gave a time. `space` has the selection. */
void report_native_read(void *dataset, hid_t type, hid_t space, int64_t began_at, bool has_failed);
