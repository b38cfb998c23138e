/*
 * Why the step in hand failed. Functions return a status, and leave its cause here. What a callback
 * records survives libhdf5, which passes on only that something failed.
 */
#pragma once

#include "proto/util/base.h"
#include "server/worker/hdf5/compat.h"

/* The innermost entry of libhdf5's error stack. It lasts until the next call into libhdf5. */
const char *hdf5_error(void);

void failure_reset(void);
const char *failure_cause(void);
/* Whether a larger allowance could have avoided the last failure. */
bool failure_is_for_memory(void);

/* These return the status that they record. */
PRINTF_LIKE(2) int failure(int status, const char *format, ...);
int failure_for_memory(void);
/* For a system call on a data file. */
int failure_for_errno(int error);
/*
 * For a call into libhdf5 that has just failed. If one of our callbacks made it fail, that failure
 * stands. Otherwise a limit was reached, or the file is too new or damaged.
 */
int failure_in_hdf5(void);
/* The same, but H5C_OK with nothing recorded if libhdf5 only finds damage. */
int failure_unless_corrupt(void);

/* Whether the object's header could help to tell a later format from damage. */
bool failure_depends_on_header(void);
/* Revises the last failure. `version` is 0 for a header with no signature, or one not found. */
int failure_given_header(int status, unsigned version);

/* libhdf5 leaks when it fails to open a dataset, and so do some plugins as it loads them. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define IGNORING_LEAKS(statement) (__lsan_disable(), (statement), __lsan_enable())
#else
#define IGNORING_LEAKS(statement) (statement)
#endif
