/* The benchmark's files as from a file server, through h5cmirror. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct mirror {
    pid_t pid;
    char *place;
};

/* False where FUSE cannot be mounted. */
bool mirror_start(struct mirror *mirror, const char *folder, unsigned delay_microseconds);
void mirror_stop(struct mirror *mirror);
