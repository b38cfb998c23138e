#include "client/src/api/request.h"
#include "client/src/daemon/usage.h"

static int read_place(const struct place *place, void *context)
{
    struct plan *plan = context;
    if (plan->request->flags & H5C_RAW_CHUNK)
        return plan_read_raw_chunk(plan, place);
    struct selection selection;
    int rc = plan_fit(plan, place, &selection);
    if (rc == H5C_OK && selection.n_elements > 0)
        rc = reading_run(&plan->reading);
    return rc;
}

static int read_from(struct source *source, void *context)
{
    struct plan *plan = context;
    const h5c_request *request = plan->request;
    struct lookup lookup = {.name = request->dataset,
                            .attribute = request->attribute,
                            .needs_shape = true,
                            .flags = request->flags,
                            .work = read_place,
                            .context = plan};
    int rc = with_place(source, &lookup);
    plan->cold |= rc == H5C_OK && source_took_open(source);
    plan->tally = rc || plan->cold ? NULL : usage_tally(source);
    return rc;
}

int plan_read_alone(struct plan *plan, h5c_client *client)
{
    return plan_conclude(plan, client, with_source(client, plan->request->file, read_from, plan));
}

int request_read(h5c_client *client, h5c_request *request)
{
    struct plan plan;
    int rc = plan_init(&plan, client, request);
    return rc ? plan_conclude(&plan, client, rc) : plan_read_alone(&plan, client);
}

int h5c_read(h5c_client *client, h5c_request *request)
{
    PUBLIC_CALL;
    if (!request)
        return conclude(FAIL(H5C_ERR_INVALID, "no request was given"), NULL, NULL);
    struct stopwatch stopwatch = stopwatch_start(1);
    int rc = request_read(client, request);
    stopwatch_stop(stopwatch, client, 1, rc == H5C_OK);
    return rc;
}
