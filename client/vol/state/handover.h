/* Gives a cached file, with all its open objects, to the native connector. */
#pragma once

#include "client/vol/state/cached_objects.h"

/* Returns the native object; or NULL, with the cause on libhdf5's error stack. */
void *hand_over(struct cached_object *object, fallback why);
/* Hands over a file that libhdf5 is opening natively: for the program, a link or a mapping. */
held_file_notice hand_over_identity;
