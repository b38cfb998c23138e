#include "server/worker/hdf5/release.h"

#include <stdio.h>

#include "server/worker/hdf5/compat.h"

struct hdf5_release hdf5_release(void)
{
    struct hdf5_release release = {"unknown"};
    unsigned major, minor, patch;
    if (H5get_libversion(&major, &minor, &patch) >= 0)
        snprintf(release.text, sizeof release.text, "%u.%u.%u", major, minor, patch);
    return release;
}
