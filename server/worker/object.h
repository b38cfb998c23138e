/* From names to objects of any kind. Links to other files are reported, and never followed. */
#ifndef WORKER_OBJECT_H
#define WORKER_OBJECT_H

#include "proto/model/layout.h"
#include "server/worker/file.h"

struct object {
    h5c_kind kind;
    hid_t id;
    uint64_t address;
    const char *other_file, *other_name; /* instead of those two, for KIND_ELSEWHERE */
    msgpack_zone *zone;
};

bool objects_init(void);
/* The object must be closed, also after a failure. */
int object_open(const struct file *file, const char *name, struct object *object);
void object_close(struct object *object);

/* Describes a link of `group`. Its targets live in `zone`. */
int link_load(hid_t group, const char *name, const H5L_info_t *link, msgpack_zone *zone,
              h5c_entry *entry);

#endif
