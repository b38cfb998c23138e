/* The names in --fields. */
#ifndef CTL_FIELDS_H
#define CTL_FIELDS_H

#include <stddef.h>

/* All zeros is an empty list. */
struct fields {
    const char **names;
    size_t count;
};

/* Splits `list` in place, and points into it. Returns what is wrong with it, or NULL. */
const char *fields_add(struct fields *fields, char *list);
void fields_deinit(struct fields *fields);

#endif
