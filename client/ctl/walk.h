/* Visits an object and what is below it, one at a time, in order of name. */
#ifndef CTL_WALK_H
#define CTL_WALK_H

#include "client/ctl/array.h"

struct item {
    const char *path;
    const h5c_entry *entry; /* the link to it; NULL for where the walk starts */
    const h5c_info *info;   /* NULL if it cannot be read */
    const char *error;      /* why it, or the links in it, cannot be read; or NULL */
    const char *same_as;    /* the path under which this group's links were listed, or NULL */
};

struct attribute {
    const char *name;          /* NULL if the attributes cannot be listed */
    const struct array *value; /* NULL if it cannot be read */
    const char *error;
};

/* Each item is followed by its attributes, and then by `end_item`. */
struct visitor {
    void (*item)(struct visitor *visitor, const struct item *item);
    void (*attribute)(struct visitor *visitor, const struct attribute *attribute);
    void (*end_item)(struct visitor *visitor); /* may be NULL */
};

/* Stops when standard output fails. Returns an exit status, having reported what is left out. */
int walk(h5c_client *client, const char *file, const char *name, bool recursive,
         struct visitor *visitor);

#endif
