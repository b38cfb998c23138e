/* Turns a program's request into a selection and a buffer, and reports back through it. */
#pragma once

#include "client/src/daemon/usage.h"
#include "client/src/select/subscripts.h"
#include "client/src/storage/fetch.h"

#define USUAL_RANK 3

/* A request being read. Once fitted, a plan points into itself and must not move. */
struct plan {
    h5c_request *request;
    bool allocates; /* the caller brought no buffer */
    struct arrangement arrangement;
    struct arena arena;
    struct selection selection;
    struct reading reading;
    enum reader_counter served_for; /* why the read is served, or 0 if it is direct */

    /* What the selection points to. */
    run_vector index_runs;
    struct axis usual_axes[USUAL_RANK];
    struct run usual_runs[USUAL_RANK];
    void *for_higher_rank;
};

int check_names(const h5c_client *client, const char *file, const char *name,
                const char *attribute);

static inline bool request_has_slab(const h5c_request *request)
{
    return request->start || request->count || request->stride || request->indices;
}

/* Clears the result, and validates what does not depend on the file. False if that fails. */
bool request_accept(h5c_client *client, h5c_request *request);
/* Gives a finished request its message, which belongs to the calling thread. Returns its status. */
int request_report(h5c_request *request);

/* For an accepted request, and a plan that is all zeros. */
static inline void plan_init(struct plan *plan, h5c_request *request)
{
    plan->request = request;
    plan->allocates = !request->buffer;
}

/* Fits the request to a dataset, and finds its buffer. May be repeated for another version. */
int plan_fit(struct plan *plan, const struct place *place);
/* The steps of plan_fit. plan_fit_selection also sets the result's shape and size. */
int plan_fit_selection(struct plan *plan, const struct layout *layout);
int plan_fit_buffer(struct plan *plan);
int plan_read_raw_chunk(struct plan *plan, const struct place *place);
/* Follows the request's name through any links, and then fits and fetches the request. */
int plan_follow_and_fetch(struct plan *plan, struct source *source);

/* Frees the plan, stores the outcome in its request, and takes over the cause of a failure. */
void plan_finish(struct plan *plan, int status, char **cause, struct usage *usage);
/* Frees the plan, and leaves its request unfinished, to be planned again. */
void plan_abandon(struct plan *plan);
