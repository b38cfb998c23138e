/* QUESTION_DETAILS. Where the connector could not repeat libhdf5 exactly, the answer is empty. */
#include "server/worker/answers/answering.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

struct bytes encode_hdf5_type(hid_t type, msgpack_zone *zone)
{
    size_t size = 0;
    if (H5Tencode(type, NULL, &size) < 0)
        return (struct bytes){0};
    char *encoded = zone_allocate(zone, size, 1);
    return (struct bytes){encoded, H5Tencode(type, encoded, &size) < 0 ? 0 : size};
}

uint64_t named_type_address(hid_t type)
{
    uint64_t address = 0;
    return H5Tcommitted(type) == 0 || object_address(type, &address) ? address : 1;
}

static bool inspect_file(const struct hdf5_file *file, struct file_facts *facts)
{
    hid_t creation = H5Fget_create_plist(file->id);
    size_t offset_size = 0, length_size = 0;
    unsigned symbol_tree_k = 0, symbol_leaf_k = 0, chunk_tree_k = 0, n_shared_indexes = 0;
    H5F_fspace_strategy_t strategy = 0;
    hbool_t persists = false;
    hsize_t size = 0, threshold = 0, page_size = 0;
    unsigned version = 0;
    bool is_known = H5Pget_sizes(creation, &offset_size, &length_size) >= 0 &&
                    H5Pget_sym_k(creation, &symbol_tree_k, &symbol_leaf_k) >= 0 &&
                    H5Pget_istore_k(creation, &chunk_tree_k) >= 0 &&
                    H5Pget_shared_mesg_nindexes(creation, &n_shared_indexes) >= 0 &&
                    H5Pget_file_space_strategy(creation, &strategy, &persists, &threshold) >= 0 &&
                    H5Pget_file_space_page_size(creation, &page_size) >= 0 &&
                    H5Pget(creation, "super_version", &version) >= 0 &&
                    H5Fget_filesize(file->id, &size) >= 0;
    H5Pclose(creation);
    *facts = (struct file_facts){file->disk.size, file->user_block_bytes,
                                 length_size,     symbol_tree_k,
                                 symbol_leaf_k,   chunk_tree_k,
                                 strategy,        persists,
                                 threshold,       page_size,
                                 version};
    return is_known && offset_size == sizeof(uint64_t) && n_shared_indexes == 0 &&
           file->disk.allocated <= file->disk.size;
}

static bool inspect_group(hid_t group, hid_t creation, struct header_facts *facts)
{
    H5G_info_t info;
    unsigned order, most_compact, least_dense, expected, name_length;
    size_t heap_size_hint;
    if (H5Gget_info(group, &info) < 0 || H5Pget_link_creation_order(creation, &order) < 0 ||
        H5Pget_link_phase_change(creation, &most_compact, &least_dense) < 0 ||
        H5Pget_est_link_info(creation, &expected, &name_length) < 0 ||
        H5Pget_local_heap_size_hint(creation, &heap_size_hint) < 0)
        return false;
    facts->group = (__typeof__(facts->group)){info.storage_type,
                                              info.nlinks,
                                              (uint64_t)info.max_corder,
                                              order,
                                              heap_size_hint,
                                              most_compact,
                                              least_dense,
                                              expected,
                                              name_length};
    facts->has_plain_properties = H5Pget_nfilters(creation) == 0;
    return true;
}

static bool inspect_dataset(const struct dataset *dataset, msgpack_zone *zone,
                            struct details *details)
{
    struct header_facts *facts = &details->header;
    H5D_fill_value_t fill_state;
    H5D_fill_time_t fill_time;
    H5D_alloc_time_t allocation_time;
    if (dataset->element->is_odd || H5Pget_external_count(dataset->creation) != 0 ||
        H5Pfill_value_defined(dataset->creation, &fill_state) < 0 ||
        H5Pget_fill_time(dataset->creation, &fill_time) < 0 ||
        H5Pget_alloc_time(dataset->creation, &allocation_time) < 0)
        return false;
    facts->dataset = (__typeof__(facts->dataset)){fill_state, fill_time, allocation_time, 0,
                                                  named_type_address(dataset->type_id)};
    facts->has_plain_properties =
        fill_state != H5D_FILL_VALUE_USER_DEFINED || !dataset->element->type.has_pointers;
    for (int i = MIN(H5Pget_nfilters(dataset->creation), LAYOUT_MAX_FILTERS); i-- > 0;) {
        unsigned flags;
        if (H5Pget_filter2(dataset->creation, (unsigned)i, &flags, NULL, NULL, 0, NULL, NULL) < 0)
            return false;
        facts->dataset.optional_filters |= (uint64_t)(flags & H5Z_FLAG_OPTIONAL) << i;
        facts->has_plain_properties &= !(flags & ~(unsigned)H5Z_FLAG_OPTIONAL);
    }
    details->type = encode_hdf5_type(dataset->type_id, zone);
    return details->type.size > 0;
}

static bool inspect_any_object(hid_t object, hid_t creation, msgpack_zone *zone,
                               struct details *details)
{
    struct header_facts *facts = &details->header;
    H5O_info_t info;
    H5O_hdr_info_t header;
    unsigned order, most_compact, least_dense;
    hbool_t tracks_times;
    ssize_t length = H5Oget_comment(object, NULL, 0);
    if (length < 0 || !object_inspect(object, &info, &header) ||
        !object_address(object, &facts->address) ||
        H5Pget_attr_creation_order(creation, &order) < 0 ||
        H5Pget_attr_phase_change(creation, &most_compact, &least_dense) < 0 ||
        H5Pget_obj_track_times(creation, &tracks_times) < 0)
        return false;
    *facts = (struct header_facts){facts->kind,
                                   facts->address,
                                   info.rc,
                                   info.num_attrs,
                                   (uint64_t)info.atime,
                                   (uint64_t)info.mtime,
                                   (uint64_t)info.ctime,
                                   (uint64_t)info.btime,
                                   header.version,
                                   header.nmesgs,
                                   header.nchunks,
                                   header.flags,
                                   header.space.total,
                                   header.space.meta,
                                   header.space.mesg,
                                   header.space.free,
                                   header.mesg.present,
                                   header.mesg.shared,
                                   order,
                                   most_compact,
                                   least_dense,
                                   tracks_times,
                                   .has_plain_properties = false};
    char *comment = zone_allocate(zone, (size_t)length + 1, 1);
    details->comment = comment;
    return length == 0 || H5Oget_comment(object, comment, (size_t)length + 1) == length;
}

static bool inspect_header(const struct named_object *object, const struct dataset *dataset,
                           msgpack_zone *zone, struct details *details)
{
    details->header.kind = object->kind;
    if (object->kind == H5C_DATASET)
        return dataset && inspect_any_object(object->id, dataset->creation, zone, details) &&
               inspect_dataset(dataset, zone, details);
    bool is_group = object->kind == H5C_GROUP;
    hid_t creation = (is_group ? H5Gget_create_plist : H5Tget_create_plist)(object->id);
    bool is_known = inspect_any_object(object->id, creation, zone, details) &&
                    (!is_group || inspect_group(object->id, creation, &details->header));
    H5Pclose(creation);
    if (is_known && !is_group) {
        details->type = encode_hdf5_type(object->id, zone);
        details->header.has_plain_properties = true;
    }
    return is_known;
}

static bool inspect_sizes(const struct named_object *object, struct size_facts *facts)
{
    H5_ih_info_t own, attributes;
    if (!object_measure(object->id, &own, &attributes))
        return false;
    *facts = (struct size_facts){own.index_size, own.heap_size, attributes.index_size,
                                 attributes.heap_size,
                                 object->kind == H5C_DATASET ? H5Dget_storage_size(object->id) : 0};
    return true;
}

int answer_details_of(struct hdf5_file *file, const struct named_object *object,
                      const struct dataset *dataset, enum aspect aspect, struct buffer *body)
{
    struct details details = {0};
    msgpack_zone *zone = zone_new();
    bool is_known = object->kind != KIND_ELSEWHERE &&
                    (aspect == ASPECT_FILE     ? inspect_file(file, &details.file)
                     : aspect == ASPECT_HEADER ? inspect_header(object, dataset, zone, &details)
                                               : inspect_sizes(object, &details.sizes));
    if (is_known)
        details_encode(body, aspect, &details);
    msgpack_zone_free(zone);
    return is_known ? H5C_OK : failure_unless_corrupt();
}

int open_any_object(struct hdf5_file *file, const char *name, msgpack_zone *zone,
                    struct named_object *object, struct dataset **dataset)
{
    *object = (struct named_object){.kind = KIND_ELSEWHERE, .id = H5I_INVALID_HID};
    int rc = dataset_get(file, name, dataset);
    if (*dataset && H5Iinc_ref((*dataset)->id) >= 0)
        *object = (struct named_object){.kind = H5C_DATASET, .id = (*dataset)->id};
    else if (!rc && (rc = named_object_open(file, name, zone, object)))
        object->kind = KIND_ELSEWHERE;
    if (rc != H5C_ERR_NO_DATASET && rc != H5C_ERR_UNSUPPORTED && rc != H5C_ERR_CORRUPT)
        return rc;
    failure_reset();
    return H5C_OK;
}

int answer_details(struct hdf5_file *file, const struct question *question, msgpack_zone *zone,
                   struct buffer *body)
{
    struct named_object object;
    struct dataset *dataset;
    int rc = open_any_object(file, question->name, zone, &object, &dataset);
    if (!rc)
        rc = answer_details_of(file, &object, dataset, question->aspect, body);
    named_object_close(&object);
    return rc;
}
