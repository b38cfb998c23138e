/* The daemon's log, on stderr. */
#pragma once

#include "proto/util/base.h"

/* Writes one line. Control characters are escaped, so arguments may hold users' text. */
void log_line(const char *format, ...) PRINTF_LIKE(1);
