/*
 * Where a result goes. A regular file is written under another name and then renamed, so a failure
 * or a signal leaves what was there. Pipes and devices are written as they are. Only one output may
 * be open at a time.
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

/* Refuses to write to the file at `input`, if any. Both return false after reporting a failure. */
bool output_open(struct output *output, const char *path, const char *input);
/* Publishes the output if it is `complete`. If it is not, errno says why. */
bool output_close(struct output *output, bool complete);
