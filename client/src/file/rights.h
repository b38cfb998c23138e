/* Whether a thread could still open a file, of which the library has a descriptor or a memory. */
#pragma once

#include "proto/util/base.h"

/* Whether its present credentials let it read `fd`, which `path` names, or with -1 that path. */
bool rights_allow(int fd, const char *path);
/* A hash of the thread's credentials, or 0 if it has the power to change them. */
uint64_t rights_identity(void);
