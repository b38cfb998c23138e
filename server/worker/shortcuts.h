/* Makes H5Fopen cheap in time and memory. Everything stays correct where this has no effect. */
#ifndef WORKER_SHORTCUTS_H
#define WORKER_SHORTCUTS_H

/* Marks a function that takes the place of one that libhdf5 would call. */
#define INTERPOSED __attribute__((visibility("default"), weak, used))

/* These bracket each H5Fopen. */
void shortcuts_begin_open(void);
void shortcuts_end_open(void);

#endif
