#include "client/src/storage/fetch.h"

int reading_run(struct reading *reading)
{
    h5c_storage storage = reading->layout->storage;
    if (storage == H5C_VIRTUAL)
        return read_virtual(reading);
    if (storage == H5C_EXTERNAL)
        return read_external(reading);
    if (reading->object->attribute)
        reading->flags &= ~(unsigned)H5C_SERVED; /* libhdf5 has read it already */
    int rc = reading_prepare_direct(reading);
    if (rc == H5C_OK)
        rc = storage == H5C_CHUNKED ? read_chunked(reading) : read_unchunked(reading);
    else if (rc == STATUS_SERVE && reading->layout->stored)
        rc = read_with_pointers(reading);
    if (rc != STATUS_SERVE)
        return rc;
    *reading->served = true;
    if (reading->object->attribute)
        return read_compact_converted(reading);
    rc = check_edge_chunks(reading);
    return rc ? rc : read_served(reading);
}
