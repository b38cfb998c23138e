/*
 * libhdf5 lists its open files to notice one that is opened twice, and scans that list at every
 * open and close. This worker's driver never finds two files equal, so the list can stay empty.
 * Everything stays correct where these functions do not take the place of libhdf5's.
 */
#include <stddef.h>

#include "server/worker/runtime/interpose.h"

INTERPOSED int H5F__sfile_add(void *file);
int H5F__sfile_add(void *file)
{
    (void)file;
    return 0;
}

INTERPOSED int H5F__sfile_remove(void *file) __attribute__((alias("H5F__sfile_add")));

INTERPOSED void *H5F__sfile_search(void *file);
void *H5F__sfile_search(void *file)
{
    (void)file;
    return NULL;
}
