/* Live views. There is one full screen, and it is restored however the program ends. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* False if standard output is no terminal that can be drawn on. */
bool screen_open(void);
/* If a signal ended the view, the program now dies of it. */
void screen_close(void);

void screen_size(size_t *width, size_t *height);
/* What does not fit is cut off. */
void screen_show(struct bytes lines);
/* Returns at the deadline, or sooner if the view must be drawn again or is over. */
void screen_wait(int64_t deadline);
/* From a press of ? until the next key. */
bool screen_wants_help(void);
/* Whether q was pressed or a signal came. It fits h5c_options.interrupted. */
bool screen_is_over(void *unused);

#define PROGRESS_PERIOD (100 * MILLISECOND)

/* A bar on standard error, if that is a terminal. */
void progress_show(size_t n_done, size_t n_files, int64_t elapsed);
/* Call it before printing anything else. */
void progress_erase(void);
