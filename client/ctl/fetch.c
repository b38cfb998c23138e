#include "client/ctl/fetch.h"

#include "client/src/request.h"

struct sliced_read {
    struct plan plan;
    const struct slicing *slicing;
    struct slab *slab;
    bool cold;
};

static int fit_slicing(struct sliced_read *read, const struct layout *layout)
{
    struct slicing_error error;
    if (!slicing_resolve(read->slicing, layout->rank, layout->shape, read->slab, &error))
        return FAIL(H5C_ERR_RANGE, "%s", error.text);
    h5c_request *request = read->plan.request;
    request->rank = read->slab->rank;
    request->start = read->slab->start;
    request->count = read->slab->count;
    request->stride = read->slab->stride;
    return H5C_OK;
}

static int read_sliced(struct source *source, void *context)
{
    struct sliced_read *read = context;
    struct plan *plan = &read->plan;
    struct object *object;
    int rc = object_get(source, plan->request->dataset, &object);
    if (rc == H5C_OK)
        rc = fit_slicing(read, &object->layout);
    if (rc == H5C_OK)
        rc = plan_fit(plan, source, object);
    if (rc == H5C_OK && plan->request->size > 0)
        rc = reading_run(&plan->reading, &plan->request->served);
    object_release(object);
    read->cold |= rc == H5C_OK && source_took_open(source);
    return rc;
}

int fetch_sliced(h5c_client *client, h5c_request *request, const struct slicing *slicing,
                 struct slab *slab)
{
    messages_clear();
    struct sliced_read read = {.slicing = slicing, .slab = slab};
    int rc = plan_init(&read.plan, client, request);
    if (rc == H5C_OK)
        rc = with_source(client, request->file, read_sliced, &read);
    return plan_conclude(&read.plan, client, rc, read.cold);
}
