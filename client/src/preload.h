/* Learns layouts ahead of any read, for h5cctl and Python. Not part of the public interface. */
#ifndef CLIENT_PRELOAD_H
#define CLIENT_PRELOAD_H

#include "h5cclient.h"

struct preload {
    const char *name;
    /* The rest is the result. An external link is neither a group nor a dataset. */
    bool is_group, is_dataset;
    uint64_t address;
};

/*
 * Asks about all the names together, and perhaps for the first addresses of their chunks. Returns
 * the first failure, reported as by the public functions. A name that leads nowhere is none.
 */
int preload_objects(h5c_client *client, const char *file, struct preload *items, size_t n_items,
                    bool with_chunks);

#endif
