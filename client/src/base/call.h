/* Lets a program call off a call that takes long, through the `interrupted` option. */
#pragma once

#include <stdatomic.h>

#include "client/src/base/error.h"
#include "client/src/base/lock.h"

#define INTERRUPTION_POLL_TIME (50 * MILLISECOND)

void call_begin(void);
/* Every public function that returns a status starts with this, its only cancellation point. */
#define PUBLIC_CALL                                                                                \
    pthread_testcancel();                                                                          \
    DEFER_CANCELLATION;                                                                            \
    call_begin()

/* H5C_ERR_INTERRUPTED from the moment at which the program says so until the call ends. */
int check_interruption(const h5c_client *client);

/* For a thread that works for another's call: it shares that one's fate, and asks nobody. */
atomic_bool *interruption_flag(void);
void interruption_follow(atomic_bool *flag);
