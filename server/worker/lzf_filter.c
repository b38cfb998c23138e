#include "server/worker/lzf_filter.h"

#include <errno.h>
#include <limits.h>
#include <lzf.h>

#include "proto/util/base.h"
#include "server/worker/compat.h"

#define FILTER_LZF 32000
#define CHUNK_SIZE_PARAMETER 2

/* Returns the decoded size, or 0. The stream does not hold that size, and the parameter may not. */
static size_t decode(unsigned flags, size_t n_parameters, const unsigned *parameters, size_t size,
                     size_t *capacity, void **buffer)
{
    if (!(flags & H5Z_FLAG_REVERSE) || size == 0 || size > UINT_MAX)
        return 0;
    size_t hint = n_parameters > CHUNK_SIZE_PARAMETER ? parameters[CHUNK_SIZE_PARAMETER] : 0;
    for (size_t room = MAX(hint, size);; room = MIN(2 * room, UINT_MAX)) {
        void *decoded = H5allocate_memory(room, false);
        if (!decoded)
            return 0;
        size_t decoded_size = lzf_decompress(*buffer, (unsigned)size, decoded, (unsigned)room);
        if (decoded_size > 0) {
            H5free_memory(*buffer);
            *buffer = decoded;
            *capacity = room;
            return decoded_size;
        }
        bool needs_room = errno == E2BIG;
        H5free_memory(decoded);
        if (!needs_room || room == UINT_MAX)
            return 0;
    }
}

bool lzf_filter_init(void)
{
    static const H5Z_class2_t lzf = {.version = H5Z_CLASS_T_VERS,
                                     .id = FILTER_LZF,
                                     .decoder_present = true,
                                     .name = "lzf",
                                     .filter = decode};
    return H5Zregister(&lzf) >= 0;
}
