/* A list of paths, as a program prints it or as a person saves it. */
#ifndef CTL_PATH_LIST_H
#define CTL_PATH_LIST_H

#include <stdbool.h>

typedef void path_handler(const char *path, void *context);

/*
 * Reads the file `name`, or standard input for "-". Paths that end in NULs are taken as they are.
 * Returns false once it has reported a failure.
 */
bool path_list_read(const char *name, bool nul_ended, path_handler *handler, void *context);

#endif
