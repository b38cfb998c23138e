/*
 * What h5cctl and the Python package need of the library beyond <h5cclient.h>. It is not installed,
 * and may change with any release. Failures are reported as by the public functions.
 */
#pragma once

#include <limits.h>

#include "h5cclient.h"
#include "proto/model/layout.h"
#include "proto/model/mapping.h"
#include "proto/rpc/message.h"

/* Gets the values after a successful reply's status, which last only for the call. */
typedef void control_handler(struct cursor *values, void *context);

/*
 * Sends an operator's request, [operation, id] or [operation, id, argument] if `argument` holds an
 * encoded value, and waits for the reply. `handler` may be NULL.
 */
int tools_control(h5c_client *client, enum operation operation, struct bytes argument,
                  control_handler *handler, void *context);
/* The socket that the client reached. */
const char *tools_socket(const h5c_client *client);

/* Says where Python's packages are, with colons between. The text must last; call it first. */
void tools_set_package_path(const char *folders);

struct daemon_spawn {
    const char *program; /* NULL: the one installed with us, else PATH's */
    const char *socket;
    char *const *options;
    size_t n_options;
    int input, log; /* its standard input (-1: none) and error. It gets no other descriptor */
    /* The result. */
    char found[PATH_MAX]; /* the program that was tried */
    pid_t pid;
};

/* Starts h5cached in a session of its own, and does not wait for it. Returns 0 or an errno. */
int tools_spawn_daemon(struct daemon_spawn *spawn);

struct preload {
    const char *name;
    /* The rest is the result. An external link is neither a group nor a dataset. */
    bool is_group, is_dataset;
    uint64_t address;
};

/*
 * Learns the layouts of all the names together. `for_daemon` has the daemon keep them, with
 * their attributes, listings and first chunk addresses. A name that leads nowhere is no failure.
 */
int tools_preload(h5c_client *client, const char *file, struct preload *items, size_t n_items,
                  bool for_daemon);

/* Each goes depth first and by name, except the last. */
enum walk_mode {
    WALK_CHILDREN, /* the start, and its links */
    WALK_LINKS,    /* all links below it; a group that only a soft link leads to comes last */
    WALK_OBJECTS,  /* through hard links, to each object once; a group's names are read at once */
    WALK_NAMES,    /* all links below it, following only the hard ones */
    WALK_WARM,     /* breadth first: preloads for the daemon, and opens no other file */
};

/* It lasts until the next step, and `error` only until the next call of the library's. */
struct walk_step {
    const char *path;       /* NULL if the step is only a failure */
    const h5c_entry *entry; /* the link; NULL at the start */
    h5c_info *info;         /* NULL if it cannot be read; WALK_NAMES and WALK_WARM omit it */
    bool is_dataset;        /* in WALK_WARM, and only through a hard link */
    const char *same_as;    /* the path under which this group's links were listed, or NULL */
    int status;             /* the walk can go on after a failure */
    const char *error;
    bool omits_names; /* the failure leaves names out */
};

/* Starts at `name`, which the steps call `path`. NULL if memory ran out. */
struct tree_walk *tools_walk_new(h5c_client *client, const char *file, const char *name,
                                 const char *path, enum walk_mode mode);
/* NULL at the end. */
const struct walk_step *tools_walk_next(struct tree_walk *walk);
/* Takes NULL. */
void tools_walk_free(struct tree_walk *walk);

/* Flags of a request, for the xarray engine. */
enum {
    /* As H5C_FILL_MISSING, but only for a virtual source that is not there. */
    TOOLS_FILL_ABSENT = 1 << 24,
    /* Give unwritten strings their fill value directly. libhdf5 1.10 cannot in a read-only file. */
    TOOLS_FILL_STRINGS = 1 << 25,
};

/* An object or attribute of a survey. */
struct survey_item {
    const char *name; /* of its link, or the attribute's; empty for the root */
    size_t parent;    /* the index of its group, or of the attribute's owner */
    bool is_attribute;
    const struct layout *layout;
    const char *elements; /* an attribute's values, or a dataset's fill value if it has one */
    bool is_elsewhere;    /* an object behind an external link */
};

struct survey {
    bool has_dangling_link;
    /* Depth first and in the order of creation. An object's attributes follow it. */
    const struct survey_item *items;
    size_t n_items;
};

/*
 * Learns every object and attribute of a file, in one message unless it is huge. It follows all
 * links, except those that dangle or lead back to a group above.
 */
int tools_survey(h5c_client *client, const char *file, struct survey **survey);
/* Takes NULL. */
void tools_survey_free(struct survey *survey);

/* Beside the kinds of object: a virtual dataset in a held file, which will hold its sources. */
#define TOOLS_HELD_VIRTUAL ((h5c_kind)(H5C_NAMED_DATATYPE + 1))

/*
 * Finds what a name is, without looking at a virtual dataset's sources. If it lies behind an
 * external link, `elsewhere` gets its file and its name there, each with its NUL.
 */
int tools_locate(h5c_client *client, const char *file, const char *name, h5c_kind *kind,
                 struct buffer *elsewhere);

/*
 * The same with no round trip. False unless the file is pinned, or is on a server that confirmed it
 * in the last 50 ms.
 */
bool tools_glance(h5c_client *client, const char *file, const char *name, h5c_kind *kind);

/* The `n_sources` parts of a dataset, which last as long as `info`. NULL for other storage. */
const struct mapping *tools_mappings(const h5c_info *info);
const struct stretch *tools_stretches(const h5c_info *info);

/* Whether libhdf5 leaves a buffer as it is where nothing was written. */
bool tools_never_fills(const h5c_info *info);

/* Gives a result's memory in the library's stead, or NULL. It is called again for each attempt. */
struct result_allocator {
    void *(*allocate)(struct result_allocator *self, const h5c_request *request);
};

/* For one h5c_read with no buffer. It is called on the same thread. */
void tools_set_allocator(h5c_request *request, struct result_allocator *allocator);

/* How many bytes come before the file's superblock. */
int tools_user_block_size(h5c_client *client, const char *file, uint64_t *size);

/*
 * Converts numbers or fixed strings as a read would. `file` only leads to a worker, for the values
 * that libhdf5 must decide.
 */
int tools_convert(h5c_client *client, const char *file, const h5c_datatype *from,
                  struct bytes elements, const h5c_datatype *to, void *out);
