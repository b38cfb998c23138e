/* Makes H5Fopen cheap in time and memory. Everything stays correct where this has no effect. */
#ifndef SERVER_WORKER_HDF5_FAST_OPEN_H
#define SERVER_WORKER_HDF5_FAST_OPEN_H

/* These bracket each H5Fopen. */
void fast_open_begin(void);
void fast_open_end(void);

#endif
