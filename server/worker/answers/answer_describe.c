/* QUESTION_DESCRIBE. Data that lies in other files is described without opening those files. */
#include "server/worker/answers/answering.h"
#include "server/worker/answers/packing.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"
#include "server/worker/types/dataspace.h"

#define FILTER_MAX_PARAMETERS 256 /* H5Pget_filter2 gives no more */
#define USUAL_NAME_BYTES 128
#define FILTER_NAME_BYTES 256
#define POINTERS_CAUSE "it holds variable-length data or references"

static void mark_served(struct layout *layout, const char *reason)
{
    if (!layout->served_because)
        layout->served_because = reason;
}

static herr_t fetch(const struct dataset *dataset, bool fill, void *stored)
{
    if (fill)
        return H5Pget_fill_value(dataset->creation, dataset->type_id, stored);
    if (!dataset->name)
        return H5Aread(dataset->id, dataset->type_id, stored);
    return H5Dread(dataset->id, dataset->type_id, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored);
}

/* Packs the fill value if `fill` is set, and else every element. */
static int fetch_values(const struct dataset *dataset, bool fill, enum reference_naming naming,
                        struct buffer *values)
{
    const struct element_type *element = dataset->element;
    uint64_t n = fill ? 1 : dataset_count(dataset);
    if (n == 0)
        return H5C_OK;
    if (n > memory_allowance() / element->stored_size)
        return failure_for_memory();
    char *stored = memory_require(calloc(n, element->stored_size));
    if (element->type.has_pointers && n > SCAN_MIN_STEPS)
        metadata_cache_widen(dataset->file, SCAN_OF_HEAPS);
    int rc;
    if (fetch(dataset, fill, stored) < 0) {
        rc = failure_in_hdf5();
    } else {
        rc = pack_values(dataset->file, element, stored, n, memory_allowance(), naming, values);
        release_elements(element, stored, n, true);
    }
    free(stored);
    return rc;
}

static bool stores_nothing(const struct dataset *dataset)
{
    /* Try the first chunk first: if it exists, the whole index need not be scanned. */
    hsize_t origin[H5S_MAX_RANK] = {0}, size = 0;
    if (dataset->storage == H5C_CHUNKED &&
        H5Dget_chunk_storage_size(dataset->id, origin, &size) >= 0 && size > 0)
        return false;
    return H5Dget_storage_size(dataset->id) == 0;
}

static int describe_fill(const struct dataset *dataset, struct layout *layout, struct buffer *fill)
{
    H5D_fill_value_t kind;
    H5D_fill_time_t time;
    if (H5Pfill_value_defined(dataset->creation, &kind) < 0 ||
        H5Pget_fill_time(dataset->creation, &time) < 0)
        return failure_in_hdf5();
    layout->never_fills = (time == H5D_FILL_TIME_NEVER && dataset->storage != H5C_VIRTUAL) ||
                          kind == H5D_FILL_VALUE_UNDEFINED;
    /* libhdf5 may refuse to read an unwritten dataset with no fill value, so let it decide. */
    if (kind == H5D_FILL_VALUE_UNDEFINED && time != H5D_FILL_TIME_NEVER &&
        !dataset_is_elsewhere(dataset) && dataset_count(dataset) > 0 && stores_nothing(dataset))
        layout->served_because = UNDEFINED_CAUSE;
    int rc = kind == H5D_FILL_VALUE_USER_DEFINED ? fetch_values(dataset, true, NAME_BY_PATH, fill)
                                                 : H5C_OK;
    layout->fill = buffer_bytes(fill);
    return rc;
}

static uint64_t valid_end(const struct hdf5_file *file)
{
    return MIN(file->disk.size, file->disk.allocated);
}

/* Leaves the layout with no stored form if only libhdf5 can follow the dataset's pointers. */
static int describe_stored_form(const struct dataset *dataset, msgpack_zone *zone,
                                struct layout *layout)
{
    const struct hdf5_file *file = dataset->file;
    size_t offset_size, length_size;
    hid_t creation = H5Fget_create_plist(file->id);
    if (creation < 0)
        return failure_in_hdf5();
    int rc = H5Pget_sizes(creation, &offset_size, &length_size) < 0 ? failure_in_hdf5() : H5C_OK;
    H5Pclose(creation);
    if (rc)
        return rc;
    struct stored_form *form = zone_allocate(zone, 1, sizeof *form);
    *form = (struct stored_form){.offset_size = (unsigned)offset_size,
                                 .length_size = (unsigned)length_size,
                                 .base = file->user_block_bytes,
                                 .end = valid_end(file)};
    rc = stored_form_derive(form, layout->type, zone);
    layout->stored = rc ? NULL : form;
    return rc == H5C_ERR_NO_MEMORY ? failure_for_memory() : H5C_OK;
}

static void describe_contiguous(const struct dataset *dataset, struct layout *layout)
{
    const struct hdf5_file *file = dataset->file;
    layout->offset = OFFSET_UNWRITTEN;
    if (file->multi_file != SINGLE_FILE)
        return;
    uint64_t offset = H5Dget_offset(dataset->id), needed = dataset_count(dataset);
    uint64_t element_size =
        layout->stored ? layout->stored->type->size : dataset->element->stored_size;
    if (__builtin_mul_overflow(needed, element_size, &needed))
        needed = UINT64_MAX;
    /* Some releases of libhdf5 add the user block's size even to HADDR_UNDEF. */
    if (needed == 0 || offset == HADDR_UNDEF || offset + 1 == file->user_block_bytes)
        return;
    layout->offset = offset;
    uint64_t end = valid_end(file), stored = H5Dget_storage_size(dataset->id);
    if (layout->stored && stored != needed)
        mark_served(layout, POINTERS_CAUSE);
    if (stored < needed)
        mark_served(layout, "it stores fewer bytes than its shape needs");
    if (offset < file->user_block_bytes || offset > end || needed > end - offset)
        mark_served(layout, "its data lies past the end of the file");
}

static int describe_chunked(const struct dataset *dataset, msgpack_zone *zone,
                            struct layout *layout)
{
    unsigned options;
    if (H5Pget_chunk_opts(dataset->creation, &options) < 0)
        return failure_in_hdf5();
    int n_filters = H5Pget_nfilters(dataset->creation);
    if (n_filters < 0 || n_filters > LAYOUT_MAX_FILTERS)
        return failure(H5C_ERR_CORRUPT, "its list of filters cannot be read");
    layout->chunk_shape = dataset->chunk_shape;
    layout->raw_edge_chunks = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    layout->n_filters = (size_t)n_filters;
    h5c_filter *filters = zone_allocate(zone, layout->n_filters, sizeof *filters);
    layout->filters = filters;
    for (unsigned i = 0; i < layout->n_filters; i++) {
        size_t n = FILTER_MAX_PARAMETERS;
        uint32_t *parameters = zone_allocate(zone, n, sizeof *parameters);
        char *name = zone_allocate(zone, FILTER_NAME_BYTES, 1);
        H5Z_filter_t id = H5Pget_filter2(dataset->creation, i, NULL, &n, parameters,
                                         FILTER_NAME_BYTES, name, NULL);
        if (id < 0)
            return failure_in_hdf5();
        if (n > FILTER_MAX_PARAMETERS)
            mark_served(layout, "one of its filters has too many parameters");
        filters[i] = (h5c_filter){(unsigned)id, name, MIN(n, FILTER_MAX_PARAMETERS), parameters};
    }
    return H5C_OK;
}

/* libhdf5 truncates the name without telling its length, so retry with more room until it fits. */
static int load_stretch(hid_t creation, unsigned index, msgpack_zone *zone, struct stretch *stretch)
{
    for (size_t room = USUAL_NAME_BYTES;; room *= 4) {
        char *name = zone_allocate(zone, room, 1);
        off_t offset;
        hsize_t size;
        if (H5Pget_external(creation, index, room, name, &offset, &size) < 0)
            return failure_in_hdf5();
        if (offset < 0)
            return failure(H5C_ERR_CORRUPT, "its external storage starts at a negative offset");
        *stretch = (struct stretch){name, (uint64_t)offset, size};
        if (strnlen(name, room) < room - 1)
            return H5C_OK;
    }
}

int describe_external(const struct dataset *dataset, msgpack_zone *zone, struct layout *layout)
{
    int n = H5Pget_external_count(dataset->creation);
    if (n < 0)
        return failure_in_hdf5();
    struct stretch *stretches = zone_allocate(zone, (size_t)n, sizeof *stretches);
    layout->stretches = stretches;
    layout->n_stretches = (size_t)n;
    layout->stored_size = dataset->element->stored_size;
    uint64_t n_elements = dataset_count(dataset);
    if (dataset->element->is_in_heap && n_elements > 0)
        layout->stored_size = MAX(H5Dget_storage_size(dataset->id) / n_elements, 1);
    int rc = H5C_OK;
    for (int i = 0; !rc && i < n; i++)
        rc = load_stretch(dataset->creation, (unsigned)i, zone, &stretches[i]);
    return rc;
}

static int load_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t creation, size_t index,
                     msgpack_zone *zone, const char **name)
{
    ssize_t length = get(creation, index, NULL, 0);
    if (length < 0)
        return failure_in_hdf5();
    char *text = zone_allocate(zone, (size_t)length + 1, 1);
    *name = text;
    return get(creation, index, text, (size_t)length + 1) < 0 ? failure_in_hdf5() : H5C_OK;
}

static int load_side(hid_t creation, size_t index, bool is_source, msgpack_zone *zone,
                     struct region *region)
{
    hid_t space = (is_source ? H5Pget_virtual_srcspace : H5Pget_virtual_vspace)(creation, index);
    if (space < 0)
        return failure_in_hdf5();
    int rc = dataspace_to_region(space, is_source, zone, region);
    H5Sclose(space);
    return rc;
}

static int load_mapping(hid_t creation, size_t index, msgpack_zone *zone, struct mapping *mapping)
{
    int rc = load_name(H5Pget_virtual_filename, creation, index, zone, &mapping->file);
    if (!rc)
        rc = load_name(H5Pget_virtual_dsetname, creation, index, zone, &mapping->dataset);
    if (!rc)
        rc = load_side(creation, index, false, zone, &mapping->target);
    /* libhdf5 fails to give the source of a mapping that selects nothing. */
    mapping->source = mapping->target;
    if (!rc && (mapping->target.kind != REGION_BLOCKS || mapping->target.n_numbers > 0))
        rc = load_side(creation, index, true, zone, &mapping->source);
    return rc;
}

static int describe_virtual(const struct dataset *dataset, msgpack_zone *zone,
                            struct layout *layout)
{
    size_t n;
    if (H5Pget_virtual_count(dataset->creation, &n) < 0)
        return failure_in_hdf5();
    struct mapping *mappings = zone_allocate(zone, n, sizeof *mappings);
    layout->mappings = mappings;
    layout->n_mappings = n;
    int rc = H5C_OK;
    for (size_t i = 0; !rc && i < n; i++)
        rc = load_mapping(dataset->creation, i, zone, &mappings[i]);
    return rc;
}

static int describe_storage(const struct dataset *dataset, msgpack_zone *zone,
                            struct layout *layout, struct buffer *compact)
{
    switch (dataset->storage) {
    case H5C_CHUNKED:
        return describe_chunked(dataset, zone, layout);
    case H5C_EXTERNAL:
        return describe_external(dataset, zone, layout);
    case H5C_VIRTUAL:
        return describe_virtual(dataset, zone, layout);
    case H5C_CONTIGUOUS:
        describe_contiguous(dataset, layout);
        return H5C_OK;
    default: {
        int rc =
            layout->served_because ? H5C_OK : fetch_values(dataset, false, NAME_BY_PATH, compact);
        layout->compact = buffer_bytes(compact);
        return rc;
    }
    }
}

static const char *reason_to_serve(const struct dataset *dataset)
{
    if (dataset->storage == H5C_VIRTUAL)
        return NULL;
    if (dataset->element->type.has_pointers &&
        (dataset->storage == H5C_COMPACT || dataset->storage == H5C_EXTERNAL))
        return POINTERS_CAUSE;
    if (dataset->element->is_odd)
        return SERVED_FOR_ODD_NUMBERS;
    if (dataset->storage == H5C_EXTERNAL)
        return NULL;
    if (dataset->file->multi_file != SINGLE_FILE)
        return "its file is a family, or split";
    bool can_be_confirmed = dataset->storage == H5C_CHUNKED && !dataset->element->type.has_pointers;
    return dataset->file->disk.swmr && !can_be_confirmed ? "a SWMR writer has the file" : NULL;
}

static struct layout outline(const struct dataset *dataset)
{
    return (struct layout){.type = &dataset->element->type,
                           .is_null = dataset->is_null,
                           .rank = dataset->rank,
                           .shape = dataset->shape,
                           .max_shape = dataset->max_shape,
                           .storage = dataset->storage};
}

static int describe_pointers(const struct dataset *dataset, msgpack_zone *zone,
                             struct layout *layout)
{
    if (!layout->type->has_pointers || layout->served_because || dataset->storage == H5C_VIRTUAL)
        return H5C_OK;
    int rc = describe_stored_form(dataset, zone, layout);
    if (!layout->stored)
        mark_served(layout, POINTERS_CAUSE);
    return rc;
}

/* Keeps the stored form only if pointers are the sole reason to serve. Older readers ignore it. */
static void finish_stored_form(struct layout *layout)
{
    struct layout as_stored = layout_as_stored(layout);
    if (layout->served_because || !layout_is_addressable(&as_stored))
        layout->stored = NULL;
    mark_served(layout, POINTERS_CAUSE);
}

int answer_describe(const struct dataset *dataset, msgpack_zone *zone, struct buffer *body)
{
    struct layout layout = outline(dataset);
    layout.served_because = reason_to_serve(dataset);
    if (!object_address(dataset->id, &layout.address))
        return failure_in_hdf5();
    struct buffer fill = {0}, compact = {0};
    int rc = describe_fill(dataset, &layout, &fill);
    if (!rc)
        rc = describe_pointers(dataset, zone, &layout);
    if (!rc)
        rc = describe_storage(dataset, zone, &layout, &compact);
    if (!rc && layout.stored)
        finish_stored_form(&layout);
    if (!rc && !layout_is_addressable(&layout)) {
        if (dataset_is_elsewhere(dataset))
            rc = failure(H5C_ERR_UNSUPPORTED, "it is larger than 2^63");
        mark_served(&layout, "it, or one of its chunks, is too large to read directly");
    }
    if (dataset->file->disk.swmr && dataset->storage == H5C_CHUNKED)
        mark_served(&layout, SERVED_UNLESS_CONFIRMED);
    if (!rc)
        layout_encode(body, &layout);
    buffer_deinit(&fill);
    buffer_deinit(&compact);
    return rc;
}

int describe_attribute(const struct dataset *attribute, uint64_t address,
                       enum reference_naming naming, struct buffer *body)
{
    struct buffer values = {0};
    int rc = fetch_values(attribute, false, naming, &values);
    if (!rc) {
        struct layout layout = outline(attribute);
        layout.address = address;
        layout.compact = buffer_bytes(&values);
        layout_encode(body, &layout);
    }
    buffer_deinit(&values);
    return rc;
}

int answer_attribute(struct hdf5_file *file, const struct named_object *object, const char *name,
                     uint64_t most_bytes, struct buffer *body)
{
    struct dataset *attribute;
    int rc = attribute_open(file, object->id, name, &attribute);
    if (!rc && dataset_bytes(attribute) > most_bytes)
        rc = H5C_ERR_LIMIT;
    if (!rc)
        rc = describe_attribute(attribute, object->address, NAME_BY_PATH, body);
    dataset_free(attribute);
    return rc;
}

int answer_describe_object(const struct named_object *object, bool skips_count, msgpack_zone *zone,
                           struct buffer *body)
{
    struct layout layout = {.kind = object->kind, .address = object->address};
    if (object->kind == KIND_ELSEWHERE) {
        layout.other_file = object->other_file;
        layout.other_name = object->other_name;
    } else if (object->kind == H5C_GROUP) {
        H5G_info_t info = {.nlinks = LINKS_UNCOUNTED};
        if (!skips_count && H5Gget_info(object->id, &info) < 0)
            return failure_in_hdf5();
        layout.n_links = info.nlinks;
    } else {
        const struct element_type *element;
        int rc = element_type_load(object->id, zone, &element);
        if (rc)
            return rc;
        layout.type = &element->type;
    }
    layout_encode(body, &layout);
    return H5C_OK;
}
