/* Helpers for strings, such as names, that come from users or files. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "proto/util/base.h"

/*
 * Safe for a terminal or a log: prints UTF-8 as it is, and control characters and invalid bytes as
 * \n, \t or \xNN. Characters in `also_escaped` get a backslash before them.
 */
void text_print(FILE *stream, struct bytes text, const char *also_escaped);

static inline bool text_ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Puts a slash between them, unless `parent` is empty or ends in one. NULL if memory ran out. */
char *path_join(struct bytes parent, const char *name);

/* The next of several strings that lie end to end. */
static inline const char *text_after(const char *text)
{
    return text + strlen(text) + 1;
}
