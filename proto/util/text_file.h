/* Reads the files that people write in an editor. */
#pragma once

#include "proto/util/buffer.h"

/*
 * Reads a file, or standard input if `path` is NULL, and puts an uncounted NUL after it. Returns
 * NULL or what is wrong, which for a file with NULs is `if_nuls`. Unless that is NULL, UTF-16 with
 * a byte order mark becomes UTF-8. Other bytes stay: paths have no encoding.
 */
const char *text_file_load(const char *path, const char *if_nuls, struct buffer *content);
