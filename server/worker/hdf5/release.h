/* Which libhdf5 the loader has given us. It need not be the one that we were compiled with. */
#pragma once

struct hdf5_release {
    char text[40]; /* such as 1.14.6 */
};

/* Starts libhdf5, if nothing has yet. */
struct hdf5_release hdf5_release(void);
