/* What a name stands for in one version of one file. */
#pragma once

#include "client/src/meta/answers.h"
#include "proto/model/layout.h"
#include "proto/rpc/newest_chunks.h"

#define CONVINCING_HITS 256

struct object {
    struct node node;
    struct layout layout;
    int status; /* not H5C_OK for a missing or unsupported name, which is cached too */
    const char *cause;
    bool chunks_may_move; /* under a SWMR writer: chunks must be confirmed after they are read */
    const struct newest_chunks *newest; /* if the daemon sent them with the layout */
    /* How its filtered chunks have been read lately. These are hints, so threads may race. */
    atomic_bool has_buffered_chunks;
    atomic_uint n_hits_in_row; /* reads that decoded nothing, up to CONVINCING_HITS */
    _Atomic uint64_t next_chunk, n_chunks_in_order;
    _Atomic uint64_t last_hit_chunk, cost_of_hits;
    const char *attribute; /* NULL unless it is an attribute; `name` is then its owner's */
    char name[];
};

struct query object_query(struct source *source, const char *name);
struct query attribute_query(struct source *source, struct object *owner, const char *name);
/* Takes the object's reference out of an answered query. After a failure, `*object` is NULL. */
int object_take(struct query *query, struct object **object);
/* Obtains the query's answer, and goes on as object_take. */
int object_get(struct query query, struct object **object);
void object_release(struct object *object);
/* Gives a group's number of links. The root's layout may lack it, which takes another question. */
int group_count_links(struct source *source, const struct object *group, uint64_t *n_links);

/* A query that bypasses the cache. H5C_ERR_CHANGED if more than the dataset's shape has changed. */
struct query object_recheck_query(struct source *source, struct object *object);

int check_is_dataset(const struct layout *layout);
