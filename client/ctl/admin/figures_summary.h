/* The few plain lines with which `stats` begins. */
#pragma once

#include "client/ctl/admin/daemon_figures.h"

/* No line is indented or has a figure's name as a word, so that scripts still find the figures. */
void figures_print_summary(FILE *stream, const json_t *figures);
