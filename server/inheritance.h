/* Undoes what the daemon has inherited from whoever started it. Workers inherit the result. */
#ifndef SERVER_INHERITANCE_H
#define SERVER_INHERITANCE_H

#include "proto/util/base.h"

/* Lifts soft limits, as --memory is the budget. False, and logged, if a hard one is too low. */
bool inheritance_lift_limits(void);
/* For a private daemon, which serves other readers than the one that happened to start it. */
void inheritance_forget_reader(void);
/* Lets go of the working folder, so that it can be unmounted. Search paths keep their meaning. */
void inheritance_leave_folder(void);

#endif
