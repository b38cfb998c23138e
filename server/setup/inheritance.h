/* Undoes what the daemon has inherited from whoever started it. Workers inherit the result. */
#pragma once

#include "proto/util/base.h"

/* Lifts soft rlimits, as --memory is the budget. False, and logged, if a hard limit is too low. */
bool inheritance_lift_limits(void);
/* Call before starting any thread. Returns the new limit, or logs and returns 0 if too low. */
size_t inheritance_lift_fd_limit(void);
/* Resets the scheduling, umask and systemd variables inherited from the starting reader. */
void inheritance_forget_reader(void);
/* Leaves the working folder, so that it can be unmounted. Makes search paths absolute first. */
void inheritance_leave_folder(void);
