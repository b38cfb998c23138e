/* Proves a stamp's age. A stamp from another machine's clock ages as we see it stay still. */
#pragma once

#include "client/src/base/client.h"
#include "proto/model/stamp.h"

/* Returns a time, on the monotonic clock, by which the stamp had been made. */
int64_t stamp_made_by(h5c_client *client, const char *path, const struct file_status *status,
                      unsigned traits);
