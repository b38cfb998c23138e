#include "client/src/api/request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "client/src/decode/result_type.h"
#include "h5ctools.h"

#define KNOWN_FLAGS                                                                                \
    ((2 * H5C_REFS_BY_ADDRESS - 1) | TOOLS_AS_IN_LIBHDF5 | TOOLS_ONLY_WRITTEN |                    \
     TOOLS_AFTER_NATIVE_OPEN | TOOLS_FILL_ABSENT | TOOLS_FILL_STRINGS)
#define HUGE_PAGE_BYTES (2 * MIB)

/* What the library keeps in a request's `internal`. */
enum {
    OWNED_BUFFER,
    OWNED_ARENA,
    ALLOCATOR,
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

static int check_request(const h5c_client *client, const h5c_request *request)
{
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

bool request_accept(h5c_client *client, h5c_request *request)
{
    forget_taken_buffer(request);
    if (request->internal[OWNED_ARENA])
        free_arena(request);
    request->datatype = NULL;
    request->size = request->skipped_filters = 0;
    request->served = request->is_null = false;
    request->result_type = H5C_STORED;
    request->result_rank = 0;
    request->status = check_request(client, request);
    request->message = request->status ? cause_copy() : "";
    if (request->status && client)
        usage_record(client, NULL, &(struct usage){.n_failed = 1}, 0);
    return !request->status;
}

/* Before this call, a failed request's `message` holds only the cause. */
int request_report(h5c_request *request)
{
    if (request->status) {
        (void)fail_again(request->status, request->message);
        free((char *)request->message);
        request->message = message_add(request->file, request->dataset, request->attribute);
    }
    return request->status;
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

void tools_set_allocator(h5c_request *request, struct result_allocator *allocator)
{
    request->internal[ALLOCATOR] = allocator;
}

static int allocate_buffer(h5c_request *request)
{
    size_t size = request->size;
    /* With overcommit, malloc would say yes, and the kernel would kill the program later. */
    if (size > GIB && size / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
        return FAIL(H5C_ERR_LIMIT, "the result of %zu bytes is larger than this machine's memory",
                    size);
    struct result_allocator *allocator = request->internal[ALLOCATOR];
    if (allocator && (request->buffer = allocator->allocate(allocator, request))) {
        request->buffer_size = size;
        return H5C_OK;
    }
    char *buffer = malloc(MAX(size, 1));
    if (!buffer)
        return FAIL(H5C_ERR_NO_MEMORY, "out of memory for a result of %zu bytes", size);
    if (size >= 2 * HUGE_PAGE_BYTES) { /* with small pages, faults take longer than the read */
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

int plan_fit(struct plan *plan, const struct place *place)
{
    h5c_request *request = plan->request;
    const struct layout *layout = place->layout;
    int rc = check_is_dataset(layout);
    if (rc)
        return rc;
    arena_free(&plan->arena);
    plan->served_for = request->flags & H5C_SERVED && !request->attribute ? SERVED_FOR_REQUEST : 0;
    request->is_null = layout->is_null;
    rc = result_type_choose(request, layout->type, &plan->arena, &request->datatype);
    if (rc)
        return rc;
    request->result_type = request->datatype->number;
    rc = plan_fit_selection(plan, layout);
    if (rc == H5C_OK)
        rc = plan_fit_buffer(plan);
    plan->reading = (struct reading){.selection = &plan->selection,
                                     .type = request->datatype,
                                     .type_was_named = request->type != H5C_STORED,
                                     .flags = request->flags,
                                     .out = request->buffer,
                                     .arena = &plan->arena,
                                     .served_for = &plan->served_for};
    reading_aim(&plan->reading, place);
    return rc;
}

static int fit_and_fetch(const struct place *place, void *context)
{
    struct plan *plan = context;
    if (plan->request->flags & H5C_RAW_CHUNK)
        return plan_read_raw_chunk(plan, place);
    int rc = plan_fit(plan, place);
    return rc || plan->selection.n_elements == 0 ? rc : reading_run(&plan->reading);
}

int plan_follow_and_fetch(struct plan *plan, struct source *source)
{
    const h5c_request *request = plan->request;
    return with_place(source, &(struct lookup){.name = request->dataset,
                                               .attribute = request->attribute,
                                               .needs_shape = true,
                                               .flags = request->flags,
                                               .work = fit_and_fetch,
                                               .context = plan});
}

static void plan_end(struct plan *plan, bool keeps_type, bool keeps_buffer)
{
    plan->request->internal[OWNED_ARENA] = plan->arena.zone;
    if (!keeps_type)
        free_arena(plan->request);
    if (!keeps_buffer && plan->allocates)
        free_buffer(plan->request);
    free(plan->index_runs.items);
    free(plan->for_higher_rank);
}

void plan_abandon(struct plan *plan)
{
    plan_end(plan, false, false);
}

void plan_finish(struct plan *plan, int status, char **cause, struct usage *usage)
{
    h5c_request *request = plan->request;
    bool has_shape = status == H5C_OK || status == H5C_ERR_BUFFER;
    if (request->n_subscripts > 0 && has_shape)
        arrangement_apply(plan->arrangement, request, status == H5C_OK);
    plan_end(plan, has_shape, status == H5C_OK);
    request->status = status;
    request->served = plan->served_for;
    if (status) {
        request->message = *cause;
        *cause = NULL;
        usage->n_failed += !(request->flags & TOOLS_AS_IN_LIBHDF5); /* libhdf5 will retry it */
    } else {
        *(request->served ? &usage->n_served : &usage->n_direct) += 1;
        usage->bytes += request->size;
        usage->follows_native_open |= (request->flags & TOOLS_AFTER_NATIVE_OPEN) != 0;
    }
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
