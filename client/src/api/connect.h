/* What concerns all the clients of a process. */
#pragma once

#include <stdbool.h>

/* Keeps the library usable in a child. Call it before its lock is first taken. Returns a status. */
int watch_forks(void);
/* Frees descriptors for the program, which has run out. False if there was none to free. */
bool clients_hang_up_idle(void);
