/* The cause of the current failure. Functions return a status, and record its cause here. This also
 * preserves a callback's cause, which libhdf5 would not pass on. */
#pragma once

#include "proto/util/base.h"
#include "server/worker/hdf5/compat.h"

/* The innermost entry of libhdf5's error stack. It lasts until the next call into libhdf5. */
const char *hdf5_error(void);

void failure_reset(void);
const char *failure_cause(void);
/* Whether a larger allowance could have avoided the last failure. */
bool failure_is_for_memory(void);

/* The functions below record a failure, and return its status. */
PRINTF_LIKE(2) int failure(int status, const char *format, ...);
int failure_for_memory(void);
/* Records the failure of a system call on a data file. */
int failure_for_errno(int error);
/*
 * Records the failure of a libhdf5 call. If one of this worker's callbacks caused it, the cause
 * that the callback recorded is kept. Otherwise a limit was reached, or the file is too new or
 * damaged.
 */
int failure_in_hdf5(void);
/* Like failure_in_hdf5, but returns H5C_OK and records nothing if the file is merely damaged. */
int failure_unless_corrupt(void);

/* Whether the object header's version could tell if the last failure is a newer format. */
bool failure_depends_on_header(void);
/* Revises the last failure by the header's `version`, which is 0 if no signature was found. */
int failure_given_header(int status, unsigned version);

/* libhdf5 leaks when it fails to open a dataset, and so do some plugins as it loads them. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define IGNORING_LEAKS(statement) (__lsan_disable(), (statement), __lsan_enable())
#else
#define IGNORING_LEAKS(statement) (statement)
#endif
