#include <stdlib.h>

#include "proto/layout.h"
#include "server/worker/answers.h"
#include "server/worker/failure.h"
#include "server/worker/number.h"

#define FILTER_MAX_PARAMETERS 256 /* H5Pget_filter2 gives no more */

/* A layout, with room for what it points to. */
struct description {
    struct layout layout;
    char fill[sizeof(long double)];
    char *compact;
    h5c_filter filters[LAYOUT_MAX_FILTERS];
    char filter_names[LAYOUT_MAX_FILTERS][256];
    uint32_t filter_parameters[LAYOUT_MAX_FILTERS][FILTER_MAX_PARAMETERS];
};

static void serve(struct layout *layout, const char *reason)
{
    if (!layout->served_because)
        layout->served_because = reason;
}

static int describe_fill(const struct dataset *dataset, struct description *description)
{
    H5D_fill_value_t kind;
    H5D_fill_time_t time;
    if (H5Pfill_value_defined(dataset->creation, &kind) < 0)
        return fail_in_library();
    if (kind != H5D_FILL_VALUE_USER_DEFINED)
        return H5C_OK;
    if (H5Pget_fill_time(dataset->creation, &time) < 0 ||
        H5Pget_fill_value(dataset->creation, number_id(dataset->type), description->fill) < 0)
        return fail_in_library();
    if (time != H5D_FILL_TIME_NEVER)
        description->layout.fill = (struct bytes){description->fill, dataset->type->size};
    return H5C_OK;
}

static void describe_contiguous(const struct dataset *dataset, struct layout *layout)
{
    const struct file *file = dataset->file;
    uint64_t offset = H5Dget_offset(dataset->id), needed = dataset_bytes(dataset);
    /* Some versions add the user block to "no address" as to any other. */
    if (needed == 0 || offset == HADDR_UNDEF || offset + 1 == file->user_block_bytes) {
        layout->offset = OFFSET_UNWRITTEN;
        return;
    }
    layout->offset = offset;
    uint64_t end = MIN(file->source.size, file->source.allocated);
    if (H5Dget_storage_size(dataset->id) < needed)
        serve(layout, "it stores fewer bytes than its shape needs");
    if (offset < file->user_block_bytes || offset > end || needed > end - offset)
        serve(layout, "its data lies past the end of the file");
}

static int describe_compact(const struct dataset *dataset, struct description *description)
{
    uint64_t size = dataset_bytes(dataset);
    if (description->layout.served_because || size == 0)
        return H5C_OK;
    description->compact = calloc(1, size);
    if (!description->compact)
        return fail_for_memory();
    description->layout.compact = (struct bytes){description->compact, size};
    herr_t rc = H5Dread(dataset->id, dataset->stored_type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                        description->compact);
    return rc < 0 ? fail_in_library() : H5C_OK;
}

static int describe_filter(const struct dataset *dataset, unsigned index,
                           struct description *description)
{
    char *name = description->filter_names[index];
    uint32_t *parameters = description->filter_parameters[index];
    size_t n = FILTER_MAX_PARAMETERS;
    H5Z_filter_t id = H5Pget_filter2(dataset->creation, index, NULL, &n, parameters,
                                     sizeof description->filter_names[index], name, NULL);
    if (id < 0)
        return fail_in_library();
    if (n > FILTER_MAX_PARAMETERS)
        serve(&description->layout, "one of its filters has too many parameters");
    description->filters[index] =
        (h5c_filter){(unsigned)id, name, MIN(n, FILTER_MAX_PARAMETERS), parameters};
    return H5C_OK;
}

static int describe_chunked(const struct dataset *dataset, struct description *description)
{
    struct layout *layout = &description->layout;
    unsigned options;
    if (H5Pget_chunk_opts(dataset->creation, &options) < 0)
        return fail_in_library();
    int n_filters = H5Pget_nfilters(dataset->creation);
    if (n_filters < 0 || n_filters > LAYOUT_MAX_FILTERS)
        return fail(H5C_ERR_CORRUPT, "its list of filters cannot be read");
    layout->chunk_shape = dataset->chunk_shape;
    layout->raw_edge_chunks = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    layout->n_filters = (size_t)n_filters;
    layout->filters = description->filters;
    int rc = H5C_OK;
    for (unsigned i = 0; !rc && i < layout->n_filters; i++)
        rc = describe_filter(dataset, i, description);
    return rc;
}

static int describe_storage(const struct dataset *dataset, struct description *description)
{
    if (dataset->storage == H5C_CHUNKED)
        return describe_chunked(dataset, description);
    if (dataset->storage == H5C_COMPACT)
        return describe_compact(dataset, description);
    describe_contiguous(dataset, &description->layout);
    return H5C_OK;
}

int answer_describe(const struct dataset *dataset, struct writer *body)
{
    struct description description; /* too large to clear for every question */
    struct layout *layout = &description.layout;
    description.compact = NULL;
    *layout = (struct layout){.type = dataset->type,
                              .is_null = dataset->is_null,
                              .rank = dataset->rank,
                              .shape = dataset->shape,
                              .max_shape = dataset->max_shape,
                              .storage = dataset->storage};
    if (H5Tequal(dataset->stored_type, number_id(dataset->type)) <= 0)
        serve(layout, "its numbers are not in a standard format");
    if (dataset->file->source.swmr)
        serve(layout, "a SWMR writer has the file");

    int rc = describe_fill(dataset, &description);
    if (!rc)
        rc = describe_storage(dataset, &description);
    if (!rc) {
        if (!layout_is_addressable(layout))
            serve(layout, "it, or one of its chunks, is too large to read directly");
        layout_write(body, layout);
    }
    free(description.compact);
    return rc;
}
