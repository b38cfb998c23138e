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

/* Receives the values after a successful reply's status. They last only for the call. */
typedef void control_handler(struct cursor *values, void *context);

/*
 * Sends an operator's request, [operation, id] or [operation, id, argument] if `argument` holds an
 * encoded value, and waits for the reply. `handler` may be NULL.
 */
int tools_control(h5c_client *client, enum operation operation, struct bytes argument,
                  control_handler *handler, void *context);
/* The socket that the client reached. */
const char *tools_socket(const h5c_client *client);

/* Sets Python's package folders, separated by colons. Call it first; the text is not copied. */
void tools_set_package_path(const char *folders);

struct daemon_spawn {
    const char *program; /* NULL: the one installed with the library, else the one on PATH */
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
    bool is_dataset; /* the result */
};

/* Learns the layouts of all the names together. It leaves failures for later calls to report. */
void tools_preload(h5c_client *client, const char *file, struct preload *items, size_t n_items);
/* Has the daemon learn all of a file. It goes on past damage, then fails with the first found. */
int tools_warm(h5c_client *client, const char *file, uint64_t *n_datasets);

/* Every traversal goes depth first, and by name. */
enum traversal_mode {
    TRAVERSE_CHILDREN, /* the start, and its links */
    TRAVERSE_LINKS,    /* all links below it; a group that only a soft link leads to comes last */
    TRAVERSE_OBJECTS,  /* each object once, by hard links; lists a whole group at a time */
    TRAVERSE_NAMES,    /* all links below it, following only the hard ones */
};

/* A step lasts until the next one, and its `error` only until the next call into the library. */
struct traversal_step {
    const char *path;       /* NULL if the step is only a failure */
    const h5c_entry *entry; /* the link; NULL at the start */
    h5c_info *info;         /* NULL if it cannot be read, or in TRAVERSE_NAMES not needed */
    const char *same_as;    /* the path under which this group's links were listed, or NULL */
    int status;             /* the traversal can go on after a failure */
    const char *error;
    bool omits_names; /* the failure was in listing a group, so names are missing */
};

/* Starts at `name`, which the steps call `path`. NULL if memory ran out. */
struct traversal *tools_traverse(h5c_client *client, const char *file, const char *name,
                                 const char *path, enum traversal_mode mode);
/* NULL at the end. */
const struct traversal_step *tools_traversal_next(struct traversal *traversal);
/* Takes NULL. */
void tools_traversal_free(struct traversal *traversal);

/* An order for h5c_list that lists nothing, and allows only h5c_list_find. */
#define TOOLS_FIND_ONLY ((h5c_order)INT8_MAX)

/* Flags of a request, for the xarray engine. */
enum {
    /* As H5C_FILL_MISSING, but only for a virtual source that is not there. */
    TOOLS_FILL_ABSENT = 1 << 24,
    /* Give unwritten strings their fill value directly. libhdf5 1.10 cannot in a read-only file. */
    TOOLS_FILL_STRINGS = 1 << 25,
};

/* An object or attribute in a file's tree. */
struct tree_item {
    const char *name; /* of its link, or the attribute's; empty for the root */
    size_t depth;     /* of an object below the root */
    bool is_attribute;
    const struct layout *layout;
    const char *elements; /* an attribute's values, or a dataset's fill value if it has one */
    bool is_elsewhere;    /* an object behind an external link */
};

struct file_tree {
    bool has_dangling_link;
    /* Depth first and in the order of creation. An object's attributes follow it. */
    const struct tree_item *items;
    size_t n_items;
};

/*
 * Learns every object and attribute of a file, in one message unless it is huge. It follows all
 * links, except those that dangle or lead back to a group above. Free the tree after a failure too.
 */
int tools_read_tree(h5c_client *client, const char *file, struct file_tree **tree);
/* Takes NULL. */
void tools_free_tree(struct file_tree *tree);

/* A private kind: a virtual dataset in a held file, whose virtual sources must be held too. */
#define TOOLS_HELD_VIRTUAL ((h5c_kind)(H5C_NAMED_DATATYPE + 1))

/*
 * Finds what a name is, without looking at a virtual dataset's sources. If it lies behind an
 * external link, `elsewhere` gets its file and its name there, each with its NUL. With `may_trust`,
 * a file that is pinned, or that its server confirmed in the last 50 ms, is not checked again.
 */
int tools_locate(h5c_client *client, const char *file, const char *name, bool may_trust,
                 h5c_kind *kind, struct buffer *elsewhere);

/* The layout that an info was made from. It lasts as long as the info. */
const struct layout *tools_layout(const h5c_info *info);

/* Allocates a result in place of the library, or returns NULL. It is called for each attempt. */
struct result_allocator {
    void *(*allocate)(struct result_allocator *self, const h5c_request *request);
};

/* Sets the allocator for one h5c_read with no buffer. It is called on that read's thread. */
void tools_set_allocator(h5c_request *request, struct result_allocator *allocator);

/* How many bytes come before the file's superblock. */
int tools_user_block_size(h5c_client *client, const char *file, uint64_t *size);

/*
 * Converts numbers or fixed strings as a read would. `file` is needed only to reach a worker, for
 * the values that libhdf5 must convert.
 */
int tools_convert(h5c_client *client, const char *file, const h5c_datatype *from,
                  struct bytes elements, const h5c_datatype *to, void *out);
