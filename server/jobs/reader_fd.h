/* The descriptor that comes with an ask is the reader's proof that it may know what a file holds.
 */
#pragma once

#include "proto/model/stamp.h"

bool reader_fd_is_readable(int fd);
/* Also gives the descriptor's stamp, in the form of `expected`; or a failure's status and `cause`.
 */
int reader_fd_check(int fd, const struct stamp *expected, struct stamp *stamp, const char **cause);
