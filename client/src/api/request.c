#include "client/src/api/request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "client/src/daemon/usage.h"
#include "client/src/decode/result_type.h"

#define KNOWN_FLAGS (2 * H5C_RAW_CHUNK - 1)
#define HUGE_PAGE_BYTES (2 * MIB)

/* What the library keeps in a request's `internal`. */
enum {
    OWNED_BUFFER,
    OWNED_ARENA,
};

int check_names(const h5c_client *client, const char *file, const char *name, const char *attribute)
{
    if (!client || !file || !name)
        return FAIL(H5C_ERR_INVALID, "no %s was given",
                    !client ? "client"
                    : !file ? "file"
                            : "dataset");
    if (strnlen(name, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES ||
        (attribute && strnlen(attribute, NAME_MAX_BYTES + 1) > NAME_MAX_BYTES))
        return FAIL(H5C_ERR_LIMIT, "a name can have at most %zu bytes", (size_t)NAME_MAX_BYTES);
    return H5C_OK;
}

int check_is_dataset(const struct layout *layout)
{
    if (layout->kind == H5C_DATASET)
        return H5C_OK;
    return FAIL(H5C_ERR_NO_DATASET, "it is a %s, not a dataset",
                layout->kind == H5C_GROUP ? "group" : "named datatype");
}

static void free_arena(h5c_request *request)
{
    arena_free(&(struct arena){request->internal[OWNED_ARENA]});
    request->internal[OWNED_ARENA] = NULL;
    request->datatype = NULL;
}

/* A program takes the request's buffer for itself by setting `buffer` to NULL. */
static void forget_taken_buffer(h5c_request *request)
{
    if (!request->buffer)
        request->internal[OWNED_BUFFER] = NULL;
}

int plan_init(struct plan *plan, const h5c_client *client, h5c_request *request)
{
    plan->request = request;
    plan->allocates = !request->buffer;
    plan->cold = false;
    plan->arrangement = (struct arrangement){0};
    plan->arena = (struct arena){0};
    plan->index_runs = (struct buffer){0};
    forget_taken_buffer(request);
    free_arena(request);
    request->size = request->skipped_filters = 0;
    request->served = request->is_null = false;
    request->result_type = H5C_STORED;
    request->result_rank = 0;

    if (request->type != H5C_STORED && !is_number_type(request->type))
        return FAIL(H5C_ERR_INVALID, "%d is not an h5c_type", (int)request->type);
    if (request->flags & ~(unsigned)KNOWN_FLAGS)
        return FAIL(H5C_ERR_INVALID, "the flags %#x are not all known", request->flags);
    if (request->rank < 0 || request->rank > H5C_MAX_RANK)
        return FAIL(H5C_ERR_INVALID, "the rank %d is not from 0 to %d", request->rank,
                    H5C_MAX_RANK);
    if ((request->points != NULL) + request_has_slab(request) + (request->n_subscripts > 0) > 1)
        return FAIL(H5C_ERR_INVALID, "the request has more than one kind of selection");
    if ((request->n_points && !request->points) || (request->n_indices && !request->indices) ||
        (request->n_fields && !request->fields) || (request->n_subscripts && !request->subscripts))
        return FAIL(H5C_ERR_INVALID, "the request has a count for an array that it lacks");
    if (request->indices && (request->index_axis < 0 || request->index_axis >= request->rank))
        return FAIL(H5C_ERR_INVALID, "a selection of rank %d has no axis %d", request->rank,
                    request->index_axis);
    if (request->type && request->n_fields)
        return FAIL(H5C_ERR_INVALID, "the request has both a number type and fields");
    return check_names(client, request->file, request->dataset, request->attribute);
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

int plan_fit_buffer(struct plan *plan)
{
    h5c_request *request = plan->request;
    if (plan->allocates) {
        free_buffer(request); /* of an earlier attempt */
        return allocate_buffer(request);
    }
    if (request->size > request->buffer_size)
        return FAIL(H5C_ERR_BUFFER, "the buffer is too small: it has %zu bytes, and needs %zu",
                    request->buffer_size, request->size);
    return H5C_OK;
}

int plan_fit(struct plan *plan, const struct place *place, struct selection *selection)
{
    h5c_request *request = plan->request;
    const struct layout *layout = place->layout;
    int rc = check_is_dataset(layout);
    if (rc)
        return rc;
    arena_free(&plan->arena);
    request->served = request->flags & H5C_SERVED && !request->attribute;
    request->is_null = layout->is_null;
    rc = result_type_choose(request, layout->type, &plan->arena, &request->datatype);
    if (rc)
        return rc;
    request->result_type = request->datatype->number;
    rc = plan_fit_selection(plan, layout, selection);
    if (rc == H5C_OK)
        rc = plan_fit_buffer(plan);
    plan->reading = (struct reading){.selection = selection,
                                     .type = request->datatype,
                                     .type_was_named = request->type != H5C_STORED,
                                     .flags = request->flags,
                                     .out = request->buffer,
                                     .arena = &plan->arena,
                                     .served = &request->served};
    reading_aim(&plan->reading, place);
    return rc;
}

int plan_conclude(struct plan *plan, h5c_client *client, int status)
{
    h5c_request *request = plan->request;
    request->internal[OWNED_ARENA] = plan->arena.zone;
    if (status && status != H5C_ERR_BUFFER)
        free_arena(request);
    buffer_deinit(&plan->index_runs);
    if (request->n_subscripts > 0 && (status == H5C_OK || status == H5C_ERR_BUFFER))
        arrangement_apply(plan->arrangement, request, status == H5C_OK);
    request->status = status;
    request->message =
        status ? message_add(request->file, request->dataset, request->attribute) : "";
    if (status && plan->allocates)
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
    if (plan->cold)
        client_count(client, COUNT_COLD_READS, 1);
    else if (plan->tally)
        tally_add(plan->tally, 1);
    return status;
}

void h5c_release(h5c_request *request)
{
    if (!request)
        return;
    forget_taken_buffer(request);
    free_buffer(request);
    if (request->internal[OWNED_ARENA])
        free_arena(request);
}
