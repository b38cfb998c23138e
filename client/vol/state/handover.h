/* Gives a cached file, with all its open objects, to the native connector. */
#pragma once

#include "client/vol/state/cached_objects.h"

/* The object's twin. After a failure it is NULL, with the cause on libhdf5's error stack. */
void *hand_over(struct cached_object *object, verdict why);
/* For a file that is about to be opened natively, or has been. Both leave no error. */
void hand_over_identity(const uint64_t identity[2], verdict why);
void hand_over_path(const char *path, verdict why);
