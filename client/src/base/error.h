/* A failing function returns a status, and stores its cause in a thread-local buffer. The public
 * functions then turn that cause into a message. */
#pragma once

#include "h5cclient.h"
#include "proto/util/base.h"

struct cause {
    char text[2048];
};

struct cause *thread_cause(void);

/* The arguments may include the cause so far. */
PRINTF_LIKE(1) void set_cause(const char *format, ...);
/* Sets the cause and yields `status`, in a way that static analysis can follow. */
#define FAIL(status, ...) (set_cause(__VA_ARGS__), (status))
#define FAIL_NO_MEMORY() FAIL(H5C_ERR_NO_MEMORY, "out of memory")
/* Gives the status of parsing the daemon's `what` its cause. */
#define PARSED(rc, what)                                                                           \
    (!(rc)                      ? H5C_OK                                                           \
     : (rc) == H5C_ERR_PROTOCOL ? FAIL(rc, "the daemon's " what " is malformed")                   \
                                : FAIL_NO_MEMORY())

/* Copies the cause, for a failure that is reported later. NULL if memory ran out. */
char *cause_copy(void);

static inline int fail_again(int status, const char *copied_cause)
{
    return FAIL(status, "%s",
                copied_cause ? copied_cause : "out of memory while describing an error");
}

int status_of_errno(int error);
const char *errno_text(int error);

/* Fails with "action: the error's text", or the text alone if `action` is NULL. */
static inline int fail_errno(int error, const char *action)
{
    int status = status_of_errno(error);
    set_cause("%s%s%s", action ? action : "", action ? ": " : "", errno_text(error));
    return status < 0 ? status : H5C_ERR_IO;
}

/* Frees this thread's messages. */
void messages_clear(void);

/* A call's error state so far. It is set aside while a callback may make other calls. */
struct call_report {
    struct cause cause;
    struct message *messages;
    const char *first_message;
    int error_number;
};

void report_suspend(struct call_report *report);
/* Restores the error state, and frees the messages made since report_suspend. */
void report_resume(const struct call_report *report);

/* Makes "file: name: attribute: cause", without NULL parts. A call's first is h5c_last_error. */
const char *message_add(const char *file, const char *name, const char *attribute);

/* Returns `status`, after making its message if it is a failure. */
static inline int call_result(int status, const char *file, const char *name)
{
    if (status)
        message_add(file, name, NULL);
    return status;
}
