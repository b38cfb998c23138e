/* A progress bar on standard error, if that is a terminal. */
#ifndef CTL_PROGRESS_H
#define CTL_PROGRESS_H

#include "proto/util/base.h"

#define PROGRESS_PERIOD (100 * MILLISECOND)

void progress_show(size_t n_done, size_t n_files, int64_t elapsed);
/* Call it before printing anything else. */
void progress_erase(void);

#endif
