/* Lets a program interrupt a long call, through the `interrupted` option. */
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

/* Returns H5C_ERR_INTERRUPTED from when the callback first returns true until the call ends. */
int check_interruption(const h5c_client *client);

/* A helper thread follows its caller's flag, and never runs the callback itself. */
atomic_bool *interruption_flag(void);
void interruption_follow(atomic_bool *flag);
