/* A set of 64-bit numbers, such as the addresses of the groups that a walk has entered. */
#pragma once

#include <search.h>
#include <stdlib.h>

#include "proto/util/base.h"

/* All zeros is an empty set. */
struct number_set {
    void *tree;
};

static inline int number_set_compare(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

/* Returns 1 if the number is new, 0 if the set had it, and -1 if memory ran out. */
static inline int number_set_add(struct number_set *set, uint64_t number)
{
    uint64_t *key = malloc(sizeof *key);
    void **node =
        key ? tsearch(memcpy(key, &number, sizeof *key), &set->tree, number_set_compare) : NULL;
    if (node && *node == key)
        return 1;
    free(key);
    return node ? 0 : -1;
}

static inline void number_set_clear(struct number_set *set)
{
    tdestroy(set->tree, free);
    set->tree = NULL;
}
