/*
 * What the connector knows of a pinned file. An answer belongs to the pinned version, so it takes
 * no proof of freshness, and no system call if it is at hand.
 */
#pragma once

#include "client/src/meta/object.h"

struct kept_details {
    struct node node;
    struct details details;
    msgpack_zone zone;
    char bytes[]; /* its key, and then the answer */
};

/* Succeeds if the file as a whole has a profile that is not empty. */
int recall_file(struct source *source);
/* Both return a reference, or STATUS_UNKNOWN if the answer is out of reach. */
int recall_details(struct source *source, const char *name, enum aspect aspect, enum reach reach,
                   struct kept_details **kept);
int recall_object(struct source *source, const char *name, enum reach reach,
                  struct object **object);
