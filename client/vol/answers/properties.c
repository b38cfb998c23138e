#include "client/vol/answers/properties.h"

#include "client/vol/answers/conversions.h"
#include "client/vol/answers/places.h"

#define FIRST_HEADER_VERSION 1
#define FILTER_NAME_BYTES 256

/* Ends `quiet`. Falls back if a setter failed: the setters refuse some values that files have. */
static fallback finish(struct quiet quiet, hid_t made, bool is_whole, hid_t *list)
{
    quiet_end(quiet);
    if (made >= 0 && is_whole) {
        *list = made;
        return ANSWERED;
    }
    id_close(made);
    return NATIVE_FOR_OBJECT;
}

fallback file_access_list(const struct cached_file *file, hid_t *list)
{
    SCOPED_DETAILS *details = NULL;
    fallback why = details_at(file, "", ASPECT_FILE, &details);
    if (why)
        return why;
    const struct file_settings *settings = &file->settings;
    struct quiet quiet = quiet_begin();
    hid_t made = hdf5.H5Pcopy(settings->access);
    if (made >= 0)
        raise_lowest_format(made, (unsigned)details->file.superblock_version);
    return finish(
        quiet, made,
        hdf5.H5Pset_fclose_degree(made, settings->degree) >= 0 &&
            hdf5.H5Pset_file_locking(made, settings->locks, settings->ignores_missing_locks) >= 0 &&
            hdf5.H5Pset_metadata_read_attempts(made, 1) >= 0,
        list);
}

static bool set_object_properties(hid_t list, const struct header_facts *facts)
{
    return facts->has_plain_properties &&
           (facts->version == FIRST_HEADER_VERSION ||
            (hdf5.H5Pset_attr_creation_order(list, (unsigned)facts->attribute_order) >= 0 &&
             hdf5.H5Pset_attr_phase_change(list, (unsigned)facts->most_compact_attributes,
                                           (unsigned)facts->least_dense_attributes) >= 0 &&
             hdf5.H5Pset_obj_track_times(list, facts->tracks_times) >= 0));
}

static bool set_group_properties(hid_t list, const struct header_facts *facts)
{
    const __typeof__(facts->group) *group = &facts->group;
    return set_object_properties(list, facts) &&
           hdf5.H5Pset_link_creation_order(list, (unsigned)group->link_order) >= 0 &&
           hdf5.H5Pset_local_heap_size_hint(list, group->heap_size_hint) >= 0 &&
           hdf5.H5Pset_link_phase_change(list, (unsigned)group->most_compact_links,
                                         (unsigned)group->least_dense_links) >= 0 &&
           hdf5.H5Pset_est_link_info(list, (unsigned)group->expected_links,
                                     (unsigned)group->expected_name_length) >= 0;
}

fallback file_creation_list(const struct cached_file *file, hid_t *list)
{
    SCOPED_DETAILS *details = NULL;
    fallback why = details_at(file, "", ASPECT_FILE, &details);
    if (why)
        return why;
    const struct file_facts *facts = &details->file;
    struct quiet quiet = quiet_begin();
    hid_t made = hdf5.H5Pcreate(*hdf5.file_creation);
    set_superblock_version(made, (unsigned)facts->superblock_version);
    return finish(
        quiet, made,
        hdf5.H5Pset_userblock(made, facts->user_block) >= 0 &&
            hdf5.H5Pset_sizes(made, sizeof(uint64_t), facts->length_size) >= 0 &&
            hdf5.H5Pset_sym_k(made, (unsigned)facts->symbol_tree_k,
                              (unsigned)facts->symbol_leaf_k) >= 0 &&
            hdf5.H5Pset_istore_k(made, (unsigned)facts->chunk_tree_k) >= 0 &&
            hdf5.H5Pset_file_space_strategy(made, (H5F_fspace_strategy_t)facts->space_strategy,
                                            facts->space_persists, facts->space_threshold) >= 0 &&
            hdf5.H5Pset_file_space_page_size(made, facts->page_size) >= 0,
        list);
}

fallback group_creation_list(const struct details *header, hid_t *list)
{
    struct quiet quiet = quiet_begin();
    hid_t made = hdf5.H5Pcreate(*hdf5.group_creation);
    return finish(quiet, made, set_group_properties(made, &header->header), list);
}

fallback datatype_creation_list(const struct details *header, hid_t *list)
{
    struct quiet quiet = quiet_begin();
    hid_t made = hdf5.H5Pcreate(*hdf5.datatype_creation);
    return finish(quiet, made, set_object_properties(made, &header->header), list);
}

fallback dataset_access_list(const struct cached_object *dataset, hid_t *list)
{
    /* Fall back if a prefix is set: libhdf5 would put it in the list, with ${ORIGIN} replaced. */
    if (getenv("HDF5_EXTFILE_PREFIX") || getenv("HDF5_VDS_PREFIX") ||
        (dataset->access && !dataset_access_is_plain(dataset->access)))
        return NATIVE_FOR_ACCESS;
    hid_t access = dataset_access_of(dataset);
    struct chunk_cache_settings cache = {
        H5D_CHUNK_CACHE_NSLOTS_DEFAULT, H5D_CHUNK_CACHE_NBYTES_DEFAULT, H5D_CHUNK_CACHE_W0_DEFAULT};
    if (dataset->layout->storage == H5C_CHUNKED)
        cache = chunk_cache_of(access, dataset->file->settings.access);
    struct quiet quiet = quiet_begin();
    hid_t made = hdf5.H5Pcopy(access);
    return finish(quiet, made,
                  hdf5.H5Pset_chunk_cache(made, cache.n_slots, cache.bytes, cache.preemption) >= 0,
                  list);
}

/* False unless the filter's registered name, which the list reports, matches the file's. */
static bool add_filter(hid_t list, unsigned index, const h5c_filter *filter, bool is_optional)
{
    char name[FILTER_NAME_BYTES] = "";
    return hdf5.H5Pset_filter(list, (H5Z_filter_t)filter->id, is_optional ? H5Z_FLAG_OPTIONAL : 0,
                              filter->n_parameters, filter->parameters) >= 0 &&
           hdf5.H5Pget_filter2(list, index, NULL, NULL, NULL, sizeof name, name, NULL) >= 0 &&
           strcmp(name, filter->name) == 0;
}

static bool set_storage(hid_t list, const struct header_facts *facts, const struct layout *layout)
{
    H5D_alloc_time_t usual = H5D_ALLOC_TIME_LATE;
    bool is_set = true;
    if (layout->storage == H5C_COMPACT) {
        usual = H5D_ALLOC_TIME_EARLY;
        is_set = hdf5.H5Pset_layout(list, H5D_COMPACT) >= 0;
    } else if (layout->storage == H5C_CHUNKED) {
        usual = H5D_ALLOC_TIME_INCR;
        is_set = hdf5.H5Pset_chunk(list, layout->rank, (const hsize_t *)layout->chunk_shape) >= 0 &&
                 (!layout->raw_edge_chunks ||
                  hdf5.H5Pset_chunk_opts(list, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) >= 0);
    }
    for (unsigned i = 0; is_set && i < layout->n_filters; i++)
        is_set = add_filter(list, i, &layout->filters[i], facts->dataset.optional_filters >> i & 1);
    H5D_alloc_time_t time = (H5D_alloc_time_t)facts->dataset.allocation_time;
    return is_set && (time == usual || hdf5.H5Pset_alloc_time(list, time) >= 0);
}

static bool set_fill(hid_t list, const struct details *header, const struct layout *layout)
{
    H5D_fill_value_t state = (H5D_fill_value_t)header->header.dataset.fill_state;
    bool has_value = state == H5D_FILL_VALUE_USER_DEFINED;
    return (!has_value || layout->fill.size == layout->type->size) &&
           hdf5.H5Pset_fill_time(list, (H5D_fill_time_t)header->header.dataset.fill_time) >= 0 &&
           (state == H5D_FILL_VALUE_DEFAULT ||
            hdf5.H5Pset_fill_value(list, stored_type(header->type),
                                   has_value ? layout->fill.data : NULL) >= 0);
}

fallback dataset_creation_list(const struct details *header, const struct layout *layout,
                               hid_t *list)
{
    struct quiet quiet = quiet_begin();
    hid_t made = hdf5.H5Pcreate(*hdf5.dataset_creation);
    return finish(quiet, made,
                  set_object_properties(made, &header->header) &&
                      set_storage(made, &header->header, layout) && set_fill(made, header, layout),
                  list);
}

fallback attribute_creation_list(const struct listed_entry *attribute, hid_t *list)
{
    struct quiet quiet = quiet_begin();
    hid_t made = hdf5.H5Pcreate(*hdf5.attribute_creation);
    return finish(quiet, made,
                  hdf5.H5Pset_char_encoding(made, (H5T_cset_t)attribute->details->encoding) >= 0,
                  list);
}

fallback dataspace_of(const struct layout *layout, hid_t *space)
{
    for (int axis = 0; axis < layout->rank; axis++)
        if (layout->shape[axis] > layout->max_shape[axis] || layout->shape[axis] == H5S_UNLIMITED)
            return NATIVE_FOR_OBJECT;
    *space = layout->rank == 0 ? hdf5.H5Screate(layout->is_null ? H5S_NULL : H5S_SCALAR)
                               : hdf5.H5Screate_simple(layout->rank, (const hsize_t *)layout->shape,
                                                       (const hsize_t *)layout->max_shape);
    return *space < 0 ? NATIVE_FOR_CALL : ANSWERED;
}
