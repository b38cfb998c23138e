/* The full-screen view and the progress bar. The screen is restored however the program ends. */
#pragma once

#include "client/ctl/base/diagnostics.h"

/* False if standard output is not a terminal that can be drawn on. */
bool screen_open(void);
/* If a signal ended the view, the program now dies of that signal. */
void screen_close(void);

void screen_size(size_t *width, size_t *height);
/* Draws the lines, and cuts off what does not fit. */
void screen_show(struct bytes lines);
/* Returns at the deadline, or sooner if the view must be drawn again or is over. */
void screen_wait(int64_t deadline);
/* True from a press of ? until the next key. */
bool screen_wants_help(void);
/* Whether q was pressed or a signal came. Can be used as h5c_options.interrupted. */
bool screen_is_over(void *unused);

#define PROGRESS_PERIOD (100 * MILLISECOND)

/* Draws a progress bar on standard error, if that is a terminal. */
void progress_show(size_t n_done, size_t n_files, int64_t elapsed);
/* Erases the progress bar. Call this before printing anything else. */
void progress_erase(void);
