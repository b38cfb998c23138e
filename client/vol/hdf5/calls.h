/*
 * The public calls of the libhdf5 that has loaded the connector. They are looked up in that very
 * library, which may be of another release than these headers, and under another name.
 */
#pragma once

#include <H5FDdevelop.h>
#include <hdf5.h>

#include "proto/util/base.h"

/* Unless these macros are empty, constants would call into libhdf5, which we do not link. */
#undef H5CHECK
#undef H5OPEN
#define H5CHECK
#define H5OPEN

/* clang-format off */
#define HDF5_CALLS(X)                                                                              \
    X(H5Acreate2) X(H5Dcreate_anon) X(H5Eauto_is_v2) X(H5Eclear2) X(H5Eget_auto2) X(H5Epush2)      \
    X(H5Eset_auto2) X(H5FDclose) X(H5FDopen) X(H5Fcreate) X(H5Fopen) X(H5Gopen2) X(H5Idec_ref)     \
    X(H5Iiterate) X(H5PLget) X(H5PLremove) X(H5PLsize) X(H5Pcopy) X(H5Pcreate) X(H5Pget_cache)     \
    X(H5Pget_chunk) X(H5Pget_driver) X(H5Pget_filter2) X(H5Pget_nfilters) X(H5Pset)                \
    X(H5Pset_alloc_time) X(H5Pset_attr_creation_order) X(H5Pset_attr_phase_change)                 \
    X(H5Pset_char_encoding) X(H5Pset_chunk) X(H5Pset_chunk_cache) X(H5Pset_chunk_opts)             \
    X(H5Pset_est_link_info) X(H5Pset_fapl_core) X(H5Pset_fapl_sec2) X(H5Pset_fclose_degree)        \
    X(H5Pset_file_locking) X(H5Pset_file_space_page_size) X(H5Pset_file_space_strategy)            \
    X(H5Pset_fill_time) X(H5Pset_fill_value) X(H5Pset_filter) X(H5Pset_istore_k) X(H5Pset_layout)  \
    X(H5Pset_link_creation_order) X(H5Pset_link_phase_change) X(H5Pset_local_heap_size_hint)       \
    X(H5Pset_metadata_read_attempts) X(H5Pset_obj_track_times) X(H5Pset_sizes) X(H5Pset_sym_k)     \
    X(H5Pset_userblock) X(H5Pset_vol) X(H5Screate) X(H5Screate_simple) X(H5Sget_regular_hyperslab) \
    X(H5Sget_select_bounds) X(H5Sget_select_hyper_blocklist) X(H5Sget_select_hyper_nblocks)        \
    X(H5Sget_select_npoints) X(H5Sget_select_type) X(H5Sget_simple_extent_dims)                    \
    X(H5Sget_simple_extent_npoints) X(H5Sis_regular_hyperslab) X(H5Ssel_iter_close)                \
    X(H5Ssel_iter_create) X(H5Ssel_iter_get_seq_list) X(H5Sselect_valid) X(H5Tconvert) X(H5Tcopy)  \
    X(H5Tget_class) X(H5Tget_member_type) X(H5Tget_nmembers) X(H5Tget_size) X(H5Tget_super)        \
    X(H5VLget_connector_id_by_value) X(H5VLobject) X(H5VLwrap_register) X(H5Zfilter_avail)       \
    X(H5Pget_layout) X(H5Pget_virtual_count) X(H5Pget_virtual_vspace) X(H5Sselect_hyperslab)       \
    X(H5Pget_chunk_opts) X(H5Tencode) X(H5Tcommit_anon)

/* Ids that libhdf5 assigns as it starts. */
#define HDF5_IDS(X)                                                                                \
    X(error_class, H5E_ERR_CLS_g) X(file_error, H5E_FILE_g) X(cannot_open, H5E_CANTOPENFILE_g)     \
    X(attribute_creation, H5P_CLS_ATTRIBUTE_CREATE_ID_g)                                           \
    X(dataset_creation, H5P_CLS_DATASET_CREATE_ID_g) X(file_creation, H5P_CLS_FILE_CREATE_ID_g)    \
    X(group_creation, H5P_CLS_GROUP_CREATE_ID_g) X(file_access, H5P_CLS_FILE_ACCESS_ID_g)          \
    X(usual_attribute_access, H5P_LST_ATTRIBUTE_ACCESS_ID_g)                                       \
    X(usual_dataset_access, H5P_LST_DATASET_ACCESS_ID_g)                                           \
    X(usual_file_access, H5P_LST_FILE_ACCESS_ID_g) X(usual_group_access, H5P_LST_GROUP_ACCESS_ID_g) \
    X(usual_link_access, H5P_LST_LINK_ACCESS_ID_g) X(usual_transfer, H5P_LST_DATASET_XFER_ID_g)    \
    X(datatype_creation, H5P_CLS_DATATYPE_CREATE_ID_g)                                             \
    X(usual_file_creation, H5P_LST_FILE_CREATE_ID_g)                                               \
    X(object_reference, H5T_STD_REF_OBJ_g)                                                         \
    X(int8_type, H5T_NATIVE_INT8_g) X(uint8_type, H5T_NATIVE_UINT8_g)                              \
    X(int16_type, H5T_NATIVE_INT16_g) X(uint16_type, H5T_NATIVE_UINT16_g)                          \
    X(int32_type, H5T_NATIVE_INT32_g) X(uint32_type, H5T_NATIVE_UINT32_g)                          \
    X(int64_type, H5T_NATIVE_INT64_g) X(uint64_type, H5T_NATIVE_UINT64_g)                          \
    X(float_type, H5T_NATIVE_FLOAT_g) X(double_type, H5T_NATIVE_DOUBLE_g)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare their arguments */
#define DECLARE_CALL(name) __typeof__(name) *name;
#define DECLARE_ID(name, symbol) const hid_t *name;
/* NOLINTEND(bugprone-macro-parentheses) */

extern struct hdf5_calls {
    HDF5_CALLS(DECLARE_CALL)
    HDF5_IDS(DECLARE_ID)
    const H5VL_class_t *native;
    unsigned major, minor, release;
} hdf5;

/* A dlsym handle for the library at this address. NULL unless it exports libhdf5's calls. */
void *library_at(const void *address);
/* The library's native connector, or NULL if it has no VOL. */
const H5VL_class_t *library_native_class(void *library);
/* Fills `hdf5`. False if a call is missing. */
bool calls_bind(void *library);

/* Calls H5Tdecode, whose arguments changed with 2.0. */
hid_t type_decode(struct bytes encoded);

/* From quiet_begin to quiet_end, errors reach neither the program's handler nor its stack. */
struct quiet {
    unsigned is_modern;
    H5E_auto2_t handler;
    void *context;
};

struct quiet quiet_begin(void);
void quiet_end(struct quiet quiet);
