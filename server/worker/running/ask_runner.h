/* Answers one ask, whether the daemon has sent it or it has come over a line. */
#pragma once

#include "proto/rpc/catalog.h"
#include "server/worker/files/hdf5_file.h"

struct ask_job {
    uint64_t handle, allowance;
    struct bytes path;
    bool is_suspect;
    bool is_own; /* a large answer is then STATUS_AGAIN, to be asked of the daemon */
    struct ask ask;
};

struct ask_result {
    struct report report;
    int status; /* of the file as a whole; failure_cause has its cause */
    uint64_t flags;
    struct buffer answers; /* encoded, one after another */
    struct bytes catalog;
    size_t n_answers, n_segments;
    int segments[ASK_MAX_QUESTIONS];
};

/* Takes the frame's descriptors. Call ask_result_reset before the next ask. */
struct ask_result *ask_run(const struct ask_job *job, const struct frame *frame);
/* Writes the whole report. The caller sends the segments along. */
void ask_write_report(struct buffer *out, const struct ask_result *result);
/* Writes the flags and the array of answers. */
void ask_write_answers(struct buffer *out, const struct ask_result *result);
/* Frees what is large, and leaves the segments to the caller. */
void ask_result_reset(struct ask_result *result);
