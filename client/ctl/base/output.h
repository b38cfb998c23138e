/*
 * Where a result goes. A regular file is written under another name and then renamed, so a failure
 * or a signal leaves the old file intact. Pipes and devices are written directly. Only one output
 * may be open at a time.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#define STANDARD_OUTPUT "-"

struct output {
    FILE *stream;
    const char *name;      /* for messages */
    char target[PATH_MAX]; /* what to replace; empty when writing in place */
};

/* Never overwrites `input`, which may be NULL. Both return false after reporting a failure. */
bool output_open(struct output *output, const char *path, const char *input);
/* Renames the output into place if `complete`. If not, errno must hold the cause to report. */
bool output_close(struct output *output, bool complete);
