/*
 * Intercepts the calls of the program's own libhdf5 to the C library, to keep the table of open
 * files whoever calls libhdf5: h5py, netCDF-C, PyTables, or libhdf5 itself as it follows a link.
 *
 * The watch also carries out the handover of a held file. libhdf5 can only open a name, and the
 * name may have gone, or the right to open it, or the last free descriptor. So during a *loan*,
 * libhdf5 gets the pin's descriptor, and is told about the name and the working folder what it
 * would have been told when the file was opened.
 */
#pragma once

#include "client/src/file/pin.h"
#include "h5chold.h"

struct watcher {
    /* Frees more descriptors when libhdf5 has run out, and returns whether it could. */
    bool (*free_descriptors)(void);
    held_file_notice *notice; /* may be NULL */
};

/* Watches the libhdf5 that contains `function`, for as long as the process lasts. */
bool watch_libhdf5(const void *function, struct watcher calls);

/*
 * Until the loan ends, the first file that libhdf5 opens for reading in this thread gets `fd`. With
 * `only`, that path gets it, and all others are missing. `pin` owns `fd`, and must stay held. With
 * no pin, `fd` is a scratch file: libhdf5 gets a duplicate, and may open it for writing too.
 */
void loan_begin(struct h5c_file *pin, int fd, const char *only);

struct loan_outcome {
    bool was_taken, was_locked;
};

struct loan_outcome loan_end(void);
