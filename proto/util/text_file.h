/* Reads the files that people write in an editor. */
#pragma once

#include <stdio.h>

#include "proto/util/buffer.h"

/* Both functions return NULL or an error message. An uncounted NUL follows the content. */
const char *text_file_read(FILE *stream, struct buffer *content);
/* Converts UTF-16 with a byte order mark to UTF-8. Other bytes stay: paths have no encoding. */
const char *text_file_decode(struct buffer *content);
