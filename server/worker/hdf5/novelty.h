/* Tells from libhdf5's complaint that a file may be in a later format than it knows. */
#pragma once

enum novelty {
    NOT_NEW,
    /* Any stray bytes get this complaint, so only a header's signature makes it mean more. */
    NEW_IF_SIGNED,
    NEW_OR_DAMAGED,
    NEW_IF_CHECKSUMMED, /* it is in an object header, and only later ones have a checksum */
    SURELY_NEW,         /* its checksum has been verified */
};

/* Sets `part` to what a user would call the thing that was refused. */
enum novelty novelty_of(const char *complaint, const char **part);
