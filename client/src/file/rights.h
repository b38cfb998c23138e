/* Tells whether a thread could still open a file that the library has open or remembers. */
#pragma once

#include "proto/util/base.h"

/* Whether this thread may read `fd`, which `path` names. With an `fd` of -1, checks the path. */
bool rights_allow(int fd, const char *path);
/* A hash of the thread's credentials, or 0 if it has the power to change them. */
uint64_t rights_identity(void);
/* The same even if it has that power. 0 if capabilities let it open more than its user could. */
uint64_t rights_hash(void);
