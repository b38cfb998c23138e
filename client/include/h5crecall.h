/*
 * What the VOL connector needs of the library beyond <h5cclient.h>: to learn about a pinned file
 * without ever waiting for a worker. It is not installed, and may change with any release.
 */
#pragma once

#include "h5cclient.h"
#include "proto/rpc/counters.h"
#include "proto/rpc/question.h"

/* Flags of a request, beside those of enum h5c_flag. With the first, nothing is ever served. */
enum {
    TOOLS_AS_IN_LIBHDF5 = 1 << 20, /* a string can be NULL, and a reference is an address */
    TOOLS_ONLY_WRITTEN = 1 << 21,  /* it fails where it would give fill values */
};

/*
 * These return STATUS_UNKNOWN for an answer that is out of reach, and H5C_ERR_BUSY for a file that
 * nothing is kept about. A name has no leading slash. Give the result back, or NULL, when done.
 */
int tools_recall_file(h5c_client *client, const h5c_file *file); /* if it has a profile */
int tools_recall_details(h5c_client *client, const h5c_file *file, const char *name,
                         enum aspect aspect, enum reach reach, const struct details **details);
int tools_recall_layout(h5c_client *client, const h5c_file *file, const char *name,
                        enum reach reach, const struct layout **layout);
void tools_release_details(const struct details *details);
void tools_release_layout(const struct layout *layout);

/* Once it is sent, the daemon answers these when it has time. The path is absolute. */
void tools_add_lesson(h5c_client *client, const char *path, const struct question *studies,
                      size_t n_studies);
void tools_send_lessons(h5c_client *client, bool is_in_burst);

struct attribute_values {
    struct layout layout;
    uint64_t n_elements;
    const char *elements; /* as in libhdf5's memory */
};

/* NULL if the profile lacks them, or memory ran out. */
struct attribute_values *tools_attribute_values(const struct details_member *attribute);
/* Takes NULL. */
void tools_attribute_values_free(struct attribute_values *values);

void tools_count(h5c_client *client, enum reader_counter counter);
