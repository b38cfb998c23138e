/* The two forms of a listing. Both go to standard output as the walk proceeds. */
#ifndef CTL_LS_H
#define CTL_LS_H

#include "client/ctl/walk.h"

/* Each returns the exit status. */
int ls_table(h5c_client *client, const char *file, const char *name, bool recursive);
int ls_json(h5c_client *client, const char *file, const char *name, bool recursive);

#endif
