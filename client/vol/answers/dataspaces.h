/* From libhdf5's selections to a request's, and between packed elements and a program's buffer. */
#pragma once

#include "client/vol/state/cached_objects.h"

struct file_selection {
    uint64_t n_elements;
    uint64_t first[H5C_MAX_RANK], last[H5C_MAX_RANK]; /* the bounding box */
    H5S_sel_type type;
    uint64_t count[H5C_MAX_RANK], stride[H5C_MAX_RANK];
    uint64_t *list; /* the request's points or indices, which the caller frees */
};

/* Fills in `n_elements`, `first`, `last` and `type`. `space` may be H5S_ALL. */
fallback selection_measure(hid_t space, int rank, const uint64_t *shape,
                           struct file_selection *selection);
/* How many elements lie from the selection's first to its last, in row-major order. */
uint64_t selection_span(const struct file_selection *selection, int rank, const uint64_t *shape);
/* Call after selection_measure. The request then points into the selection. */
fallback selection_to_request(hid_t space, const struct layout *layout,
                              struct file_selection *selection, h5c_request *request);

struct memory_selection {
    hid_t space;
    char *buffer;
    size_t element_size;
    char *packed; /* where the elements go if they are contiguous, else NULL */
};

fallback memory_select(hid_t space, uint64_t n_elements, struct memory_selection *memory);
/* Copies packed elements into the selection, or with `gathers` out of it. */
fallback memory_copy(const struct memory_selection *memory, char *elements, uint64_t n_elements,
                     bool gathers);
