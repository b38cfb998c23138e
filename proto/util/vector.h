/* Growing arrays of any type. All zeros is an empty vector. A failure to grow is remembered, so a
 * caller pushes everything and checks once. The macros evaluate `vector` more than once. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "proto/util/base.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
        bool failed; /* out of memory */                                                           \
    }

/* `items` is the address of the vector's pointer. */
bool vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size, bool *failed);

/* Makes room for `n` more items. False if memory ran out. */
#define vector_reserve(vector, n)                                                                  \
    ((n) <= (vector)->capacity - (vector)->count ||                                                \
     vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count + (n),                     \
                 sizeof(__typeof__(*(vector)->items)), &(vector)->failed))
#define vector_push(vector, ...)                                                                   \
    (vector_reserve(vector, 1) ? (void)((vector)->items[(vector)->count++] = (__VA_ARGS__))        \
                               : (void)0)
#define vector_append(vector, values, n)                                                           \
    ((n) > 0 && vector_reserve(vector, n)                                                          \
         ? (void)(memcpy((vector)->items + (vector)->count, values, (n) * sizeof *(values)),       \
                  (vector)->count += (n))                                                          \
         : (void)0)
#define vector_drop_front(vector, n)                                                               \
    ((n) > 0 ? (void)memmove((vector)->items, (vector)->items + (n),                               \
                             ((vector)->count -= (n)) * sizeof *(vector)->items)                   \
             : (void)0)
#define vector_clear(vector) ((void)((vector)->count = 0, (vector)->failed = false))
#define vector_deinit(vector) (free((vector)->items), (void)memset(vector, 0, sizeof *(vector)))
