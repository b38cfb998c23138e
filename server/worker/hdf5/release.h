/* The release of the libhdf5 that was loaded, which may differ from the one compiled against. */
#pragma once

struct hdf5_release {
    char text[40]; /* such as 1.14.6 */
};

/* Initializes libhdf5 as a side effect. */
struct hdf5_release hdf5_release(void);
