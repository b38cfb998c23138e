#include "server/worker/hdf5/novelty.h"

#include <fnmatch.h>

#include "proto/util/base.h"

/* Error codes are the same as for damage, so match the message. The first match counts. */
static const struct {
    const char *pattern, *part;
    enum novelty novelty;
} complaints[] = {
    {"bad superblock version*", "superblock", NEW_OR_DAMAGED},
    {"bad object header version*", "object header", NEW_IF_SIGNED},
    {"unknown object header status flag*", "object header", NEW_OR_DAMAGED},
    {"unknown message with 'fail if unknown'*", "object header", NEW_IF_CHECKSUMMED},
    {"bad version number for datatype*", "datatype", NEW_IF_CHECKSUMMED},
    {"unknown datatype class*", "datatype", NEW_IF_CHECKSUMMED},
    {"invalid reference type*", "kind of reference", NEW_OR_DAMAGED},
    {"reference version*", "kind of reference", NEW_OR_DAMAGED},
    {"bad version number for layout*", "storage layout", NEW_IF_CHECKSUMMED},
    {"[Ii]nvalid layout class*", "storage layout", NEW_IF_CHECKSUMMED},
    {"[Ii]nvalid chunk index type*", "chunk index", NEW_IF_CHECKSUMMED},
    {"unknown chunk index type*", "chunk index", NEW_IF_CHECKSUMMED},
    {"wrong * array * version", "chunk index", SURELY_NEW},
    {"wrong B-tree * version", "index", SURELY_NEW},
    {"bad version # of encoded VDS*", "list of virtual sources", NEW_OR_DAMAGED},
    {"bad version number for * selection", "stored selection", NEW_OR_DAMAGED},
    {"wrong version number in dataspace*", "dataspace", NEW_IF_CHECKSUMMED},
    {"bad version number for attribute*", "attribute", NEW_IF_CHECKSUMMED},
    {"bad version number for fill value*", "fill value", NEW_IF_CHECKSUMMED},
    {"bad version number for filter*", "list of filters", NEW_IF_CHECKSUMMED},
    {"bad version number for *message", "object header", NEW_IF_CHECKSUMMED},
    {"unknown flag for *message", "object header", NEW_IF_CHECKSUMMED},
    {"bad flag value for message", "object header", NEW_IF_CHECKSUMMED},
    {"[Bb]ad* version*", "metadata", NEW_OR_DAMAGED},
    {"[Ww]rong* version*", "metadata", NEW_OR_DAMAGED},
    {"incorrect* version*", "metadata", NEW_OR_DAMAGED},
    {"unknown* version*", "metadata", NEW_OR_DAMAGED},
};

enum novelty novelty_of(const char *complaint, const char **part)
{
    for (size_t i = 0; i < LENGTH(complaints); i++) {
        if (fnmatch(complaints[i].pattern, complaint, 0) == 0) {
            *part = complaints[i].part;
            return complaints[i].novelty;
        }
    }
    return NOT_NEW;
}
