/* A job's processes count in a memfd of this name and size, whose path is in the variable. */
#pragma once

#define TALLY_VARIABLE "H5C_TALLY"
#define TALLY_NAME "h5cached-tally-1"
#define TALLY_BYTES (1 << 20)
