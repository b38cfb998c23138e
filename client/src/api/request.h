/* Turns a program's request into a selection and a buffer, and reports back through it. */
#pragma once

#include "client/src/daemon/usage.h"
#include "client/src/select/subscripts.h"
#include "client/src/storage/fetch.h"

#define USUAL_RANK 3

/* A request being read. Once fitted, it points into itself and must not move. */
struct plan {
    h5c_request *request;
    bool allocates; /* the caller brought no buffer */
    struct arrangement arrangement;
    struct arena arena;
    struct selection selection;
    struct reading reading;
    enum reader_counter served_for; /* 0 unless libhdf5 takes part */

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

/* Clears the result, and checks what can be checked without the file. A failure finishes it. */
bool request_accept(h5c_client *client, h5c_request *request);
/* Gives a finished request its message, which belongs to the calling thread. Returns its status. */
int request_report(h5c_request *request);

/* For an accepted request, and a plan that is all zeros. */
static inline void plan_init(struct plan *plan, h5c_request *request)
{
    plan->request = request;
    plan->allocates = !request->buffer;
}

/* Fits the request to a dataset, and finds its buffer. It can be repeated for another version. */
int plan_fit(struct plan *plan, const struct place *place);
/* Its parts. The first also sets the result's shape and size. */
int plan_fit_selection(struct plan *plan, const struct layout *layout);
int plan_fit_buffer(struct plan *plan);
int plan_read_raw_chunk(struct plan *plan, const struct place *place);
/* Follows its name through any links, and then fits and fetches it. */
int plan_follow_and_fetch(struct plan *plan, struct source *source);

/* Ends it, and takes over the cause of a failure. */
void plan_finish(struct plan *plan, int status, char **cause, struct usage *usage);
/* Ends it, and leaves the request for another plan. */
void plan_abandon(struct plan *plan);
