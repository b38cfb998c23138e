#include "client/src/request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KNOWN_FLAGS H5C_SERVED
#define HUGE_PAGE_BYTES (2 * MIB)

/* What the library keeps in a request's `internal`. */
enum {
    OWNED_BUFFER,
};

int check_names(const h5c_client *client, const char *file, const char *name)
{
    if (!client || !file || !name)
        return FAIL(H5C_ERR_INVALID, "no %s was given",
                    !client ? "client"
                    : !file ? "file"
                            : "dataset");
    if (strnlen(name, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES)
        return FAIL(H5C_ERR_LIMIT, "a name can have at most %zu bytes", (size_t)NAME_MAX_BYTES);
    return H5C_OK;
}

static bool has_slab(const h5c_request *request)
{
    return request->start || request->count || request->stride;
}

int plan_init(struct plan *plan, const h5c_client *client, h5c_request *request)
{
    plan->request = request;
    plan->allocates = !request->buffer;
    request->size = 0;
    request->served = false;
    request->result_type = H5C_STORED;
    request->datatype = NULL;
    request->result_rank = 0;

    if (request->type != H5C_STORED && !is_number_type(request->type))
        return FAIL(H5C_ERR_INVALID, "%d is not an h5c_type", (int)request->type);
    if (request->flags & ~(unsigned)KNOWN_FLAGS)
        return FAIL(H5C_ERR_INVALID, "the flags %#x are not all known", request->flags);
    if (request->rank < 0 || request->rank > H5C_MAX_RANK)
        return FAIL(H5C_ERR_INVALID, "the rank %d is not from 0 to %d", request->rank,
                    H5C_MAX_RANK);
    if (request->points && has_slab(request))
        return FAIL(H5C_ERR_INVALID, "the request has both points and a start, count or stride");
    if (request->n_points && !request->points)
        return FAIL(H5C_ERR_INVALID, "the request has n_points but no points");
    return check_names(client, request->file, request->dataset);
}

static int fit_points(struct plan *plan, const struct layout *layout)
{
    h5c_request *request = plan->request;
    const uint64_t *coordinate = request->points;
    for (size_t i = 0; i < request->n_points; i++)
        for (int axis = 0; axis < layout->rank; axis++, coordinate++)
            if (*coordinate >= layout->shape[axis])
                return FAIL(H5C_ERR_RANGE,
                            "point %zu is out of range: axis %d has length %" PRIu64
                            " and no index %" PRIu64,
                            i, axis, layout->shape[axis], *coordinate);
    if (layout->rank == 0)
        return FAIL(H5C_ERR_RANGE, "points are out of range: the dataset has no axes");
    plan->selection.points = request->points;
    request->result_rank = 1;
    request->result_shape[0] = request->n_points;
    return H5C_OK;
}

static int fit_run(const h5c_request *request, int axis, uint64_t length, struct run *run)
{
    run->start = request->start ? request->start[axis] : 0;
    run->step = request->stride ? request->stride[axis] : 1;
    if (run->step == 0)
        return FAIL(H5C_ERR_INVALID, "the stride of axis %d is zero", axis);
    uint64_t left = length - MIN(run->start, length);
    uint64_t fitting = run->step == 1 ? left : divide_up(left, run->step);
    run->count = request->count ? request->count[axis] : fitting;
    if (run->start > length || run->count > fitting)
        return FAIL(H5C_ERR_RANGE,
                    "the selection is out of range: axis %d has length %" PRIu64
                    ", but start is %" PRIu64 ", count %" PRIu64 " and stride %" PRIu64,
                    axis, length, run->start, run->count, run->step);
    if (run->count == 1)
        run->step = 1;
    return H5C_OK;
}

static int fit_slab(struct plan *plan, const struct layout *layout)
{
    struct selection *selection = &plan->selection;
    uint64_t to_step = 1;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        struct run *run = &selection->single_runs[axis];
        int rc = fit_run(plan->request, axis, layout->shape[axis], run);
        if (rc)
            return rc;
        run->to = 0;
        run->to_step = to_step;
        to_step *= run->count;
        selection->axes[axis] = (struct axis){run, 1};
        plan->request->result_shape[axis] = run->count;
    }
    plan->request->result_rank = layout->rank;
    return H5C_OK;
}

static int fit_selection(struct plan *plan, const struct layout *layout)
{
    h5c_request *request = plan->request;
    struct selection *selection = &plan->selection;
    selection->rank = layout->rank;
    selection->points = selection->point_to = NULL;
    if ((request->points || has_slab(request)) && request->rank != layout->rank)
        return FAIL(H5C_ERR_RANGE, "the selection has rank %d, but the dataset has rank %d",
                    request->rank, layout->rank);
    int rc = request->points ? fit_points(plan, layout) : fit_slab(plan, layout);
    if (rc)
        return rc;

    uint64_t size;
    selection->n_elements = !layout->is_null;
    if (!multiply_all(&selection->n_elements, request->result_shape, request->result_rank) ||
        __builtin_mul_overflow(selection->n_elements, request->datatype->size, &size) ||
        size > PTRDIFF_MAX)
        return FAIL(H5C_ERR_LIMIT, "the selection is larger than any memory");
    request->size = size;
    return H5C_OK;
}

static void free_buffer(h5c_request *request)
{
    if (request->buffer == request->internal[OWNED_BUFFER]) {
        request->buffer = NULL;
        request->buffer_size = 0;
    }
    free(request->internal[OWNED_BUFFER]);
    request->internal[OWNED_BUFFER] = NULL;
}

static int allocate_buffer(h5c_request *request)
{
    size_t size = request->size;
    /* With overcommit, malloc would say yes, and the kernel would kill the program later. */
    if (size > GIB && size / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
        return FAIL(H5C_ERR_LIMIT, "the result of %zu bytes is larger than this machine's memory",
                    size);
    char *buffer = malloc(MAX(size, 1));
    if (!buffer)
        return FAIL(H5C_ERR_NO_MEMORY, "out of memory for a result of %zu bytes", size);
    if (size >= 2 * HUGE_PAGE_BYTES) { /* else page faults take longer than the read */
        size_t lead = -(uintptr_t)buffer % HUGE_PAGE_BYTES;
        madvise(buffer + lead, (size - lead) & ~(HUGE_PAGE_BYTES - 1), MADV_HUGEPAGE);
    }
    request->buffer = request->internal[OWNED_BUFFER] = buffer;
    request->buffer_size = size;
    return H5C_OK;
}

static int fit_buffer(struct plan *plan)
{
    h5c_request *request = plan->request;
    if (plan->allocates) {
        /* One from an earlier call is not freed: the caller may have taken it and set NULL. */
        if (request->buffer)
            free_buffer(request);
        return allocate_buffer(request);
    }
    if (request->size > request->buffer_size)
        return FAIL(H5C_ERR_BUFFER, "the buffer is too small: it has %zu bytes, and needs %zu",
                    request->buffer_size, request->size);
    return H5C_OK;
}

int plan_fit(struct plan *plan, struct source *source, struct object *object)
{
    h5c_request *request = plan->request;
    const struct layout *layout = &object->layout;
    request->result_type = request->type ? request->type : layout->type->number;
    request->datatype = datatype_number(request->result_type, HOST_BIG_ENDIAN);
    request->served = request->flags & H5C_SERVED;
    int rc = fit_selection(plan, layout);
    if (rc == H5C_OK)
        rc = fit_buffer(plan);
    plan->reading = (struct reading){.source = source,
                                     .object = object,
                                     .selection = &plan->selection,
                                     .type = request->datatype,
                                     .out = request->buffer};
    return rc;
}

int plan_conclude(struct plan *plan, h5c_client *client, int status, bool cold)
{
    h5c_request *request = plan->request;
    request->status = status;
    request->message = status ? message_add(request->file, request->dataset) : "";
    if (status && plan->allocates && request->buffer)
        free_buffer(request);
    if (!client)
        return status;
    client_prepare_counters(client);
    if (status) {
        client_count(client, COUNT_FAILED_READS, 1);
        return status;
    }
    client_count(client, request->served ? COUNT_SERVED_READS : COUNT_DIRECT_READS, 1);
    client_count(client, COUNT_BYTES_READ, request->size);
    if (cold)
        client_count(client, COUNT_COLD_READS, 1);
    return status;
}

void h5c_release(h5c_request *request)
{
    if (request)
        free_buffer(request);
}
