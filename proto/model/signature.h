/* How an HDF5 file begins, perhaps after a user block. */
#pragma once

#include <stdint.h>

#define HDF5_SIGNATURE "\211HDF\r\n\032\n"

/* The signature may be at offset 0, 512, 1024, 2048 and so on. */
static inline uint64_t next_signature_offset(uint64_t offset)
{
    return offset ? 2 * offset : 512;
}
