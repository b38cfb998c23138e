/* Undoes what the daemon has inherited from whoever started it. Workers inherit the result. */
#pragma once

#include "proto/util/base.h"

/* Lifts soft limits, as --memory is the budget. False, and logged, if a hard one is too low. */
bool inheritance_lift_limits(void);
/* Must come before any thread. Returns the new limit, or 0, logged, if that is too low. */
size_t inheritance_lift_fd_limit(void);
/* For a private daemon, which works for other readers than the one that happened to start it. */
void inheritance_forget_reader(void);
/* Lets go of the working folder, so that it can be unmounted. Search paths keep their meaning. */
void inheritance_leave_folder(void);
