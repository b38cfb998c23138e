/* The benchmark's output. */
#pragma once

#include "tests/bench/summary.h"

/* Every way's figures, on standard error. */
void report_progress(const struct job *job, const struct outcome *outcome);
/* A Markdown table, on standard output. */
void report_summary(const struct summary *summary);
