/*
 * Messages between the daemon and a worker.
 *
 * The daemon sends jobs over a channel on the worker's WORKER_SOCKET_FD. It decides which files
 * stay open, and names each with a handle. The worker takes these jobs in order, and reports on
 * each over the channel.
 *
 *   [JOB_ASK, handle, allowance, path, is_suspect, ask...]  with a descriptor for each file on disk
 *   [JOB_CLOSE, [handle, ...], trim]
 *   [JOB_SWEEP]
 *   [JOB_LINE, slot, own_handles]                           with a line's socket and its page
 *
 * JOB_ASK opens the file unless the handle is open already. With NO_HANDLE, the file is closed
 * again before the report. The job may take `allowance` more bytes of memory. A suspect file is in
 * quarantine, and gets no own jobs. JOB_CLOSE ignores unknown handles, and with `trim` gives memory
 * back to the kernel. JOB_SWEEP closes the files that have changed, or left the `path` that they
 * were opened with, which may be empty. JOB_LINE replaces the line in one of the worker's slots.
 *
 * Between these, the worker starts *own jobs*: asks that come over a line, and looking ahead. It
 * writes the start of each in its journal, and then the report. The daemon reads the journal before
 * it handles any request, and when the worker nudges it with an empty frame.
 *
 *   [JOB_ASK, handle, is_new, slot, path, ask...]  a new handle is in the range of `own_handles`
 *   [JOB_LOOK_AHEAD, handle]
 *
 * The reports are:
 *
 *   [report, status, cause]                      a JOB_ASK whose file did not open
 *   [report, H5C_OK, flags, answers, catalog]    a JOB_ASK, with a descriptor for each segment
 *   [report, H5C_OK, effort, blocks, has_more, catalog]    a JOB_LOOK_AHEAD, with its disk reads
 *   [report, H5C_OK, changed, deleted]           the others, with the handles that a sweep closed
 *
 * With REPLY_LIVE among the flags, the file was not kept under the handle. The worker may keep a
 * few such files for reuse until the next `trim`. It closes a job's descriptors before it reports,
 * unless it goes on to look ahead.
 */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include "proto/rpc/message.h"
#include "proto/rpc/question.h"
#include "proto/wire/ring.h"

#define WORKER_ARGUMENT "--worker"
#define WORKER_SOCKET_FD 3
#define WORKER_PROGRESS_FD 4
#define WORKER_KNOWN_FILES_FD 5
#define WORKER_N_FDS 3
#define JOB_MAX_BYTES (2 * REQUEST_MAX_BYTES)
#define CONFINED_ARGUMENT "--confined"
#define NO_HANDLE 0
#define MILLION 1000000
#define NO_QUESTION UINT64_MAX
#define MOST_LINES 32      /* to one worker */
#define OWN_HANDLE_BITS 40 /* a worker's own handles differ only in these low bits */

/*
 * Looking ahead is paid for in credits. One pays for a layout, or for 256 bytes read from disk. A
 * user starts with FIRST_CREDIT, and has more only once guesses have paid off.
 */
#define FIRST_CREDIT 2048
#define BLOCK_CREDIT 2

/*
 * Whether an ask with only this question starts looking ahead. A reader that sends many knows what
 * it needs, and one that asks about the root, as each open does, has yet to show what it wants.
 */
static inline bool prompts_guessing(struct bytes question, const struct catalog_request *catalog)
{
    bool is_about_root = question_alternative(question).size > 0;
    return catalog->scope && !is_about_root && !question_reads_data(question) &&
           !question_is(question, QUESTION_WALK);
}

enum job_kind {
    JOB_ASK,
    JOB_CLOSE,
    JOB_SWEEP,
    JOB_LINE,
    JOB_LOOK_AHEAD,
};

struct report {
    uint64_t private_bytes; /* anonymous resident memory, after the job */
    uint64_t shared_bytes;  /* file-backed resident memory, mostly shared with other processes */
    uint64_t opens;         /* H5Fopen calls that this job made */
    uint64_t declined;      /* 1 if anything was refused for exceeding the allowance */
    struct metadata_use {
        uint64_t bytes;              /* in libhdf5's cache for the job's file */
        uint64_t questions, hit_ppm; /* `questions` is 0 if the job did not use that cache */
    } metadata;
};

#define REPORT_FIELDS (sizeof(struct report) / sizeof(uint64_t))

/* Starts [report, status, ...], which `n_values` more values must follow. Returns `out`. */
static inline struct buffer *report_begin(struct buffer *out, const struct report *report,
                                          int status, size_t n_values)
{
    uint64_t fields[REPORT_FIELDS];
    memcpy(fields, report, sizeof fields);
    encode_array(out, 2 + n_values);
    encode_uints(out, fields, REPORT_FIELDS);
    encode_int(out, status);
    return out;
}

static inline void report_decode(struct cursor *in, struct report *report)
{
    uint64_t fields[REPORT_FIELDS] = {0};
    cursor_require(in, decode_uints(in, fields, REPORT_FIELDS) == REPORT_FIELDS);
    memcpy(report, fields, sizeof fields);
}

/* What a worker ran out of. No shortage is blamed on the file that the worker was reading. */
enum shortage {
    SHORT_OF_NOTHING,
    SHORT_OF_ALLOWANCE,
    SHORT_OF_CLEAN_HEAP, /* so much of its heap is free that no limit would be effective */
    SHORT_OF_DATA,       /* this and the rest are hard limits that the daemon inherited */
    SHORT_OF_ADDRESSES,
    SHORT_OF_STACK,
    SHORT_OF_CPU_TIME,
    N_SHORTAGES
};

#define ALLOWANCE_CAUSE "it needs more memory than the daemon's --memory leaves for it"
#define FILE_SIZE_CAUSE "it needs more shared memory than the daemon's ulimit -f allows"
/* The usual stack limit. libhdf5 needs more only when a damaged file makes it recurse for ever. */
#define WORKER_STACK_BYTES (8 * MIB)

/* A writable segment on WORKER_PROGRESS_FD. It tells the daemon what a silent worker is doing. */
struct progress {
    _Atomic uint64_t jobs_started;  /* of those that the daemon has sent */
    _Atomic uint64_t jobs_finished; /* their reports may still be unsent */
    _Atomic uint64_t question;      /* the index of the one being answered, or NO_QUESTION */
    _Atomic uint64_t steps;         /* moves with each question, and each read of the file */
    _Atomic uint64_t shortage;      /* set just before the worker exits for it */
    _Atomic uint64_t refused_bytes; /* the size of the allocation that failed, if that is known */

    /* The daemon writes these. */
    _Alignas(
        CACHE_LINE_BYTES) _Atomic uint64_t jobs_sent; /* so that waiting takes no system call */
    _Atomic uint64_t most_private_bytes; /* own jobs may grow the worker up to this size */
    _Atomic int64_t credit;              /* the worker deducts what it has spent since */

    struct ring journal;
};

/* Runs a worker until the daemon goes, and returns its exit code. */
int worker_main(bool confined);
/* The release of libhdf5 in workers. It starts a child, so call it before any thread starts. */
const char *worker_hdf5_version(void);
