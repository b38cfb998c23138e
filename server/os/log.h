/* The daemon's log, on stderr. */
#ifndef SERVER_OS_LOG_H
#define SERVER_OS_LOG_H

#include "proto/util/base.h"

/* Writes one line. Control characters are escaped, so arguments may hold users' text. */
void log_line(const char *format, ...) PRINTF_LIKE(1);

#endif
