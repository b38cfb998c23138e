/* Makes H5Fopen cheap in time and memory. Everything stays correct where this has no effect. */
#pragma once

/* Call these before and after each H5Fopen. */
void fast_open_begin(void);
void fast_open_end(void);
