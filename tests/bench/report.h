/* The benchmark's output. */
#pragma once

#include "tests/bench/summary.h"

/* Every way's figures, on standard error. */
void report_progress(const struct job *job, const struct outcome *outcome);
/* A Markdown table, on standard output. */
void report_summary(const struct summary *summary);
/* An SVG bar chart of the ratios to libhdf5 at its defaults. */
void report_chart(const struct summary *summary, const char *path);

/* How many decimals give a positive number two or three significant digits. */
int decimals_for(double value);
