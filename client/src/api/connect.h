/* Operations on all the clients of a process. */
#pragma once

#include <stdbool.h>

/* Installs the fork handlers. Call before the library's lock is first taken. Returns a status. */
int watch_forks(void);
/* Closes idle connections when the program has run out of descriptors. False if none was idle. */
bool clients_hang_up_idle(void);
