/* Makes H5Fopen cheap in time and memory. Everything stays correct where this has no effect. */
#pragma once

/* These bracket each H5Fopen. */
void fast_open_begin(void);
void fast_open_end(void);
