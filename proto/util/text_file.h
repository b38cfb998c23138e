/* Reads the files that people write in an editor. */
#pragma once

#include <stdio.h>

#include "proto/util/buffer.h"

/* Each returns NULL, or what is wrong. A NUL follows the content, and is not counted in it. */
const char *text_file_read(FILE *stream, struct buffer *content);
/* Turns UTF-16 into UTF-8. Without a byte order mark the bytes stay, since paths are only bytes. */
const char *text_file_decode(struct buffer *content);
