/* Follows a name to where it really is, through any external links. */
#pragma once

#include "client/src/file/transaction.h"
#include "client/src/meta/object.h"

struct place {
    struct source *source;
    struct object *object;
    const struct layout *layout; /* the object's, but with a virtual dataset's present shape */
    /* For each unlimited mapping, how many indices its sources fill along that axis. */
    const uint64_t *source_lengths;
};

struct lookup {
    const char *name, *attribute; /* the second may be NULL */
    bool needs_shape;
    unsigned flags; /* of enum h5c_flag */
    int (*work)(const struct place *place, void *context);
    void *context;
};

/* Runs the lookup's work on its place, starting from this file. */
int with_place(struct source *source, const struct lookup *lookup);
/* The same from a path, and until the outcome is proven current. */
int with_place_at(h5c_client *client, const char *path, const struct lookup *lookup);

/* Where a file that another one names is looked for first. */
enum search {
    SEARCH_LINK,
    SEARCH_VIRTUAL_SOURCE,
};

/* Finds the file in libhdf5's order, and goes on as with_place. A failure's cause names it. */
int with_place_in(struct source *parent, enum search search, const char *file,
                  const struct lookup *lookup);

/* The path of a file of external storage, to free; NULL if memory ran out. */
char *external_storage_path(const struct source *parent, const char *file);
