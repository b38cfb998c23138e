/* Tells from libhdf5's error message whether a file may be in a newer format than it knows. */
#pragma once

enum novelty {
    NOT_NEW,
    /* Random bytes give this error too, so it counts only if the header has a signature. */
    NEW_IF_SIGNED,
    NEW_OR_DAMAGED,
    NEW_IF_CHECKSUMMED, /* in an object header, and only version 2 headers have a checksum */
    SURELY_NEW,         /* libhdf5 has verified the block's checksum */
};

/* Sets `part` to what a user would call the thing that was refused. */
enum novelty novelty_of(const char *complaint, const char **part);
