/*
 * What h5cctl and the Python package need of the library beyond <h5cclient.h>. It is not installed,
 * and may change with any release. Failures are reported as by the public functions.
 */
#ifndef H5CTOOLS_H
#define H5CTOOLS_H

#include "h5cclient.h"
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

struct preload {
    const char *name;
    /* The rest is the result. An external link is neither a group nor a dataset. */
    bool is_group, is_dataset;
    uint64_t address;
};

/*
 * Learns the layouts of all the names together. `for_daemon` has the daemon keep them, and the
 * first addresses of their chunks too. A name that leads nowhere is no failure.
 */
int tools_preload(h5c_client *client, const char *file, struct preload *items, size_t n_items,
                  bool for_daemon);

/*
 * Finds what a name is, without looking at a virtual dataset's sources. If it lies behind an
 * external link, `elsewhere` gets its file and its name there, each with its NUL.
 */
int tools_locate(h5c_client *client, const char *file, const char *name, h5c_kind *kind,
                 struct buffer *elsewhere);

/*
 * Converts numbers or fixed strings as a read would. `file` only leads to a worker, for the values
 * that libhdf5 must decide.
 */
int tools_convert(h5c_client *client, const char *file, const h5c_datatype *from,
                  struct bytes elements, const h5c_datatype *to, void *out);

#endif
