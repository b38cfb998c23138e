/* References, as the paths that they point to. No other file is ever opened for one. */
#ifndef WORKER_REFERENCE_H
#define WORKER_REFERENCE_H

#include "server/worker/file.h"
#include "server/worker/form.h"

/* Appends one as reference_encode does, or nothing if it is null. */
int reference_pack(struct file *file, const struct form *form, const char *stored,
                   struct buffer *out);

#endif
