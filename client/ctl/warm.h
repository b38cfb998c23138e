/* Loads one file's layouts into the daemon. Any number of threads may do so at once. */
#ifndef CTL_WARM_H
#define CTL_WARM_H

#include "h5cclient.h"

struct warming {
    uint64_t n_datasets;
    int status;  /* the first failure. The rest of the file is loaded if it can be */
    char *error; /* its message, from malloc */
};

struct warming warm_file(h5c_client *client, const char *path);

#endif
