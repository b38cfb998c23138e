/* Turns a program's request into a selection and a buffer, and reports back through it. */
#ifndef CLIENT_API_REQUEST_H
#define CLIENT_API_REQUEST_H

#include "client/src/select/subscripts.h"
#include "client/src/storage/reading.h"

/* A request being read. Once fitted, it points into itself and must not move. */
struct plan {
    h5c_request *request;
    bool allocates;      /* the caller brought no buffer */
    bool cold;           /* it has needed an H5Fopen */
    struct tally *tally; /* where plan_conclude counts its hit, or NULL */
    struct arrangement arrangement;
    struct arena arena;
    struct buffer index_runs;
    struct reading reading;
};

int check_names(const h5c_client *client, const char *file, const char *name,
                const char *attribute);

int check_is_dataset(const struct layout *layout);

static inline bool request_has_slab(const h5c_request *request)
{
    return request->start || request->count || request->stride || request->indices;
}

/* Clears the request's result, and checks what can be checked without the file. */
int plan_init(struct plan *plan, const h5c_client *client, h5c_request *request);
/* Fits the request to a dataset, and finds its buffer. It can be repeated for another version. */
int plan_fit(struct plan *plan, const struct place *place, struct selection *selection);
/* Its parts. The first also sets the result's shape and size. */
int plan_fit_selection(struct plan *plan, const struct layout *layout, struct selection *selection);
int plan_fit_buffer(struct plan *plan);
int plan_read_raw_chunk(struct plan *plan, const struct place *place);
/* Sets the request's status and message, and counts the read. Returns `status`. */
int plan_conclude(struct plan *plan, h5c_client *client, int status);

/* The whole of h5c_read, after plan_init. */
int plan_read_alone(struct plan *plan, h5c_client *client);
/* The same from the start, but keeping earlier messages. */
int request_read(h5c_client *client, h5c_request *request);

#endif
