/* Follows a name through any external links, to the file and object that it ends at. */
#pragma once

#include "client/src/file/transaction.h"
#include "client/src/meta/object.h"

struct place {
    struct source *source;
    struct object *object;
    const struct layout *layout; /* the object's, but with a virtual dataset's present shape */
    /* For each unlimited mapping, how many indices its sources fill along the unlimited axis. */
    const uint64_t *source_lengths;
};

struct lookup {
    const char *name, *attribute; /* `attribute` may be NULL */
    bool needs_shape;
    unsigned flags; /* of enum h5c_flag */
    int (*work)(const struct place *place, void *context);
    void *context;
};

/* Runs the lookup's work on its place, starting from this file. */
int with_place(struct source *source, const struct lookup *lookup);
/* with_place, as a callback for with_source and with_dependency. */
int look_up_place(struct source *source, void *lookup);
/* Like with_place, but opens `path`, and repeats until the stamps prove the outcome current. */
int with_place_at(h5c_client *client, const char *path, const struct lookup *lookup);

/* What names the other file. This decides which prefix variable of libhdf5's applies. */
enum search {
    SEARCH_LINK,
    SEARCH_VIRTUAL_SOURCE,
};

/* Finds `file` in libhdf5's search order, then acts as with_place. Errors name `file`. */
int with_place_in(struct source *parent, enum search search, const char *file,
                  const struct lookup *lookup);

/* The path of a file of external storage, which the caller frees. NULL if memory ran out. */
char *external_storage_path(const struct source *parent, const char *file);
