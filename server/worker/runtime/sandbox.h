#pragma once

/* Confines the process to computing, using the descriptors that it is given, and talking to the
 * daemon. Also closes the log, which names other users' files. Returns 0 or a negative errno. */
int sandbox_enter(void);
