#pragma once

/*
 * From here on, the process can compute, use the descriptors that it is given, and talk to the
 * daemon. It loses the log too, which names other users' files. Returns 0 or a negative errno.
 */
int sandbox_enter(void);
