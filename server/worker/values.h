/* From elements in libhdf5's memory to values on the wire (see proto/model/values.h). */
#ifndef WORKER_VALUES_H
#define WORKER_VALUES_H

#include "server/worker/file.h"
#include "server/worker/form.h"

/* Appends the values of `n` elements. H5C_ERR_LIMIT if they point to more than `max_heap` bytes. */
int values_write(struct file *file, const struct form *form, const char *stored, size_t n,
                 uint64_t max_heap, struct buffer *out);
/* Lets go of what they point to. Strings and sequences are freed only if they came `from_malloc`.
 */
void values_release(const struct form *form, const char *stored, size_t n, bool from_malloc);

#endif
