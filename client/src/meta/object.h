/* What a name stands for in one version of one file. */
#ifndef CLIENT_META_OBJECT_H
#define CLIENT_META_OBJECT_H

#include "client/src/daemon/exchange.h"
#include "proto/model/layout.h"

struct object {
    struct node node;
    int status; /* a missing name is remembered too */
    const char *cause;
    struct layout layout;
    msgpack_zone zone;
    const char *attribute; /* if it is one, its name, and `name` is its owner's */
    char name[];
};

/* The key of a node under an object. No attribute's name equals one, since it has NULs. */
struct part_key {
    uint64_t kind, number;
};

enum part_kind {
    PART_CHUNK_PAGE,
    PART_DECODED_CHUNK,
    PART_CATALOG, /* under a file */
    PART_LISTING, /* plus the h5c_order */
};

/* From the cache or the daemon. After a failure, `*object` is NULL. */
int object_get(struct source *source, const char *name, struct object **object);
int attribute_get(struct source *source, struct object *owner, const char *name,
                  struct object **attribute);
void object_release(struct object *object);

/* For batches: a reference to the cached one, or NULL. Its status may be a failure. */
struct object *object_find(struct source *source, const char *name);
/* A query that stores a reference in `*object`, when object_from_answer handles it. */
struct query object_query(struct source *source, const char *name, struct object **object);
answer_handler object_from_answer;

#endif
