/* Users' text, made safe for a terminal or a log. */
#pragma once

#include <stdio.h>

#include "proto/util/base.h"

/*
 * Prints UTF-8 as it is, and control characters and invalid bytes as \n, \t or \xNN. Characters in
 * `also_escaped` get a backslash before them.
 */
void text_print(FILE *stream, struct bytes text, const char *also_escaped);
