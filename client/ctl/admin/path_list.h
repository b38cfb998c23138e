/* A list of paths, as a program prints it or as a person saves it. */
#pragma once

#include "client/ctl/admin/warm_queue.h"

/* Adds the paths in the file `name`, or on standard input for "-". With `nul_ended`, paths are
 * taken verbatim. Returns false after reporting a failure. */
bool path_list_read(const char *name, bool nul_ended, warm_queue *queue);
