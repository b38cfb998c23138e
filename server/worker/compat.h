/* libhdf5, with every difference between its versions. */
#ifndef WORKER_COMPAT_H
#define WORKER_COMPAT_H

#include <hdf5.h>
#include <stdint.h>

#if H5_VERSION_GE(1, 14, 0)
#include <H5FDdevelop.h>
/* The value is from the range that is set aside for unregistered drivers. */
#define DRIVER_IDENTITY .name = "h5cached", .version = H5FD_CLASS_VERSION, .value = 461
#else
#define DRIVER_IDENTITY .name = "h5cached"
#endif

/* From 1.14.4, libhdf5 by default takes a number that is mostly padding for a sign of damage. */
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

#endif
