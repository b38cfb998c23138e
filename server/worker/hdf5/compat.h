/* Includes libhdf5, and hides the differences between its versions. */
#pragma once

#include <hdf5.h>
#include <stdio.h>
#include <string.h>

#include "h5ctypes.h"

#if H5_VERSION_GE(1, 14, 0)
#include <H5FDdevelop.h>
/* The value is from the range that is set aside for unregistered drivers. */
#define DRIVER_IDENTITY .name = "h5cached", .version = H5FD_CLASS_VERSION, .value = 461
#else
#define DRIVER_IDENTITY .name = "h5cached"
#endif

/* libhdf5 reads and writes this project's arrays of shapes and coordinates in place. */
_Static_assert(sizeof(hsize_t) == sizeof(uint64_t), "the types differ in name at most");
_Static_assert(H5S_MAX_RANK == H5C_MAX_RANK, "our arrays hold any of its shapes");

struct hdf5_release {
    char text[40]; /* such as 1.14.6 */
};

/* The release that was loaded, which may differ from the headers'. Initializes libhdf5. */
static inline struct hdf5_release hdf5_release(void)
{
    struct hdf5_release release = {"unknown"};
    unsigned major, minor, patch;
    if (H5get_libversion(&major, &minor, &patch) >= 0)
        snprintf(release.text, sizeof release.text, "%u.%u.%u", major, minor, patch);
    return release;
}

/* From 1.14.4, libhdf5 by default rejects a number type that is mostly padding as damaged. */
static inline herr_t accept_padded_numbers(hid_t access)
{
#if H5_VERSION_GE(1, 14, 4)
    return H5Pset_relax_file_integrity_checks(access, H5F_RFIC_UNUSUAL_NUM_UNUSED_NUMERIC_BITS);
#else
    (void)access;
    return 0;
#endif
}

/* H5Dread_chunk with no bound on the size, for when the driver will not touch the buffer. */
static inline herr_t read_chunk_unbounded(hid_t dataset, const hsize_t *corner, uint32_t *skipped,
                                          void *buffer)
{
#if H5_VERSION_GE(2, 0, 0)
    size_t size = SIZE_MAX;
    return H5Dread_chunk2(dataset, H5P_DEFAULT, corner, skipped, buffer, &size);
#else
    return H5Dread_chunk(dataset, H5P_DEFAULT, corner, skipped, buffer);
#endif
}

static inline bool is_complex_class(H5T_class_t type_class)
{
#if H5_VERSION_GE(2, 0, 0)
    return type_class == H5T_COMPLEX;
#else
    (void)type_class;
    return false;
#endif
}

/* libhdf5 1.12 replaced addresses by tokens, and added H5R_ref_t. An H5R_ref_t is copied before
 * use, since in a compound it need not be aligned. */
#if H5_VERSION_GE(1, 12, 0)

static inline bool object_address(hid_t object, uint64_t *address)
{
    H5O_info2_t info;
    haddr_t found = HADDR_UNDEF;
    bool known = H5Oget_info3(object, &info, H5O_INFO_BASIC) >= 0 &&
                 H5VLnative_token_to_addr(object, info.token, &found) >= 0;
    *address = found;
    return known;
}

static inline bool object_inspect(hid_t object, H5O_info_t *info, H5O_hdr_info_t *header)
{
    H5O_native_info_t native = {0};
    bool known = H5Oget_info3(object, info, H5O_INFO_ALL) >= 0 &&
                 H5Oget_native_info(object, &native, H5O_NATIVE_INFO_HDR) >= 0;
    *header = native.hdr;
    return known;
}

static inline bool object_measure(hid_t object, H5_ih_info_t *own, H5_ih_info_t *attributes)
{
    H5O_native_info_t native = {0};
    bool known = H5Oget_native_info(object, &native, H5O_NATIVE_INFO_META_SIZE) >= 0;
    *own = native.meta_size.obj;
    *attributes = native.meta_size.attr;
    return known;
}

static inline uint64_t link_address(hid_t group, const H5L_info_t *link)
{
    haddr_t address = HADDR_UNDEF;
    H5VLnative_token_to_addr(group, link->u.token, &address);
    return address;
}

static inline bool is_new_reference(hid_t type)
{
    return H5Tget_size(type) == sizeof(H5R_ref_t);
}

/* Both names have room for `size` bytes. The attribute's is "" if there is none. */
static inline bool new_reference_inspect(const char *stored, char *file, char *attribute,
                                         size_t size, bool *has_region)
{
    H5R_ref_t reference;
    H5R_type_t kind = H5Rget_type(memcpy(&reference, stored, sizeof reference));
    *has_region = kind == H5R_DATASET_REGION2;
    *attribute = '\0';
    return H5Rget_file_name(&reference, file, size) >= 0 &&
           (kind != H5R_ATTR || H5Rget_attr_name(&reference, attribute, size) >= 0);
}

/* Opens the reference's object or, if `region` is set, the dataspace with its region. */
static inline hid_t new_reference_open(const char *stored, bool region)
{
    H5R_ref_t reference;
    memcpy(&reference, stored, sizeof reference);
    return (region ? H5Ropen_region : H5Ropen_object)(&reference, H5P_DEFAULT, H5P_DEFAULT);
}

/* A reference holds its file open until it is released. */
static inline void new_reference_release(const char *stored)
{
    H5R_ref_t reference;
    if (H5Rget_type(memcpy(&reference, stored, sizeof reference)) >= H5R_OBJECT2)
        H5Rdestroy(&reference);
}

#else

static inline bool object_address(hid_t object, uint64_t *address)
{
    H5O_info_t info = {0};
    bool known = H5Oget_info2(object, &info, H5O_INFO_BASIC) >= 0;
    *address = info.addr;
    return known;
}

static inline bool object_inspect(hid_t object, H5O_info_t *info, H5O_hdr_info_t *header)
{
    bool known = H5Oget_info2(object, info, H5O_INFO_ALL & ~H5O_INFO_META_SIZE) >= 0;
    *header = info->hdr;
    return known;
}

static inline bool object_measure(hid_t object, H5_ih_info_t *own, H5_ih_info_t *attributes)
{
    H5O_info_t info = {0};
    bool known = H5Oget_info2(object, &info, H5O_INFO_META_SIZE) >= 0;
    *own = info.meta_size.obj;
    *attributes = info.meta_size.attr;
    return known;
}

static inline uint64_t link_address(hid_t group, const H5L_info_t *link)
{
    (void)group;
    return link->u.address;
}

static inline bool is_new_reference(hid_t type)
{
    (void)type;
    return false;
}

static inline bool new_reference_inspect(const char *stored, char *file, char *attribute,
                                         size_t size, bool *has_region)
{
    (void)stored, (void)file, (void)attribute, (void)size, (void)has_region;
    return false;
}

static inline hid_t new_reference_open(const char *stored, bool region)
{
    (void)stored, (void)region;
    return H5I_INVALID_HID;
}

static inline void new_reference_release(const char *stored)
{
    (void)stored;
}

#endif
