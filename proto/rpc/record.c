#include "proto/rpc/record.h"

#include <endian.h>
#include <float.h>

#include "proto/util/table.h"
#include "proto/wire/segment.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Layouts have native numbers in them, so machines that differ in these share no record. */
#define MACHINE_KIND (HOST_BIG_ENDIAN << 16 | sizeof(void *) << 8 | LDBL_MANT_DIG)

uint64_t record_fingerprint(struct bytes head, uint64_t volume)
{
    uint64_t parts[] = {htole64(hash_bytes(head.data, head.size)), htole64(volume),
                        htole64(MACHINE_KIND)};
    return hash_bytes(parts, sizeof parts) | 1;
}

struct record_key record_key_of(const struct expected_stamp *expected, struct bytes question)
{
    const struct stamp *stamp = &expected->stamp;
    XXH128_hash_t hash = XXH3_128bits(question.data, question.size);
    uint64_t parts[] = {stamp->inode,          stamp->size,  stamp->mtime, stamp->ctime,
                        expected->fingerprint, stamp->mount, hash.low64,   hash.high64};
    for (size_t i = 0; i < LENGTH(parts); i++)
        parts[i] = htole64(parts[i]);
    hash = XXH3_128bits(parts, sizeof parts);
    uint64_t halves[] = {htole64(hash.low64), htole64(hash.high64)};
    struct record_key key;
    memcpy(key.bytes, halves, sizeof key.bytes);
    return key;
}

bool catalog_copy_out(struct bytes catalog, struct bytes question, struct buffer *copy,
                      struct answer *answer)
{
    /* A search of a revoked segment would allocate the pages that it reads. */
    if (segment_is_revoked(catalog) || !catalog_find(catalog, question, answer))
        return false;
    buffer_reset(copy);
    buffer_append(copy, answer->body.data, answer->body.size);
    answer->body = buffer_bytes(copy);
    return !copy->failed && !segment_is_revoked(catalog);
}
