#include "client/ctl/fetch.h"

#include "client/src/request.h"

struct sliced_read {
    struct plan plan;
    const struct slicing *slicing;
    struct slab *slab;
};

static int fit_slicing(struct plan *plan, const struct layout *layout)
{
    struct sliced_read *read = CONTAINER_OF(plan, struct sliced_read, plan);
    struct slicing_error error;
    if (!slicing_resolve(read->slicing, layout->rank, layout->shape, read->slab, &error))
        return FAIL(H5C_ERR_RANGE, "%s", error.text);
    h5c_request *request = plan->request;
    request->rank = read->slab->rank;
    request->start = read->slab->start;
    request->count = read->slab->count;
    request->stride = read->slab->stride;
    return H5C_OK;
}

int fetch_sliced(h5c_client *client, h5c_request *request, const struct slicing *slicing,
                 struct slab *slab)
{
    messages_clear();
    struct sliced_read read = {.slicing = slicing, .slab = slab};
    int rc = plan_init(&read.plan, client, request);
    read.plan.select = fit_slicing;
    return rc ? plan_conclude(&read.plan, client, rc) : plan_read_alone(&read.plan, client);
}
