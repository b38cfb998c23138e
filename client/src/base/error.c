#include "client/src/base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "proto/model/pinned_name.h"
#include "proto/util/text.h"

#define QUOTED_NAME_BYTES sizeof(struct cause)

struct message {
    struct message *next;
    char *text;
};

static _Thread_local struct cause cause;
static _Thread_local struct message *messages;
static _Thread_local const char *first_message;
static pthread_key_t thread_exit_key;
static bool have_thread_exit_key;

struct cause *thread_cause(void)
{
    return &cause;
}

void set_cause(const char *format, ...)
{
    struct cause next;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.text, sizeof next.text, format, arguments);
    va_end(arguments);
    memcpy(cause.text, next.text, strlen(next.text) + 1);
}

char *cause_copy(void)
{
    return strdup(cause.text);
}

int status_of_errno(int error)
{
    switch (error) {
    case ENOENT:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return H5C_ERR_NO_FILE;
    case EACCES:
    case EPERM:
        return H5C_ERR_PERMISSION;
    case ENOMEM:
    case ENOBUFS:
        return H5C_ERR_NO_MEMORY;
    case EMFILE:
    case ENFILE:
        return H5C_ERR_LIMIT;
    case ESTALE:
        return H5C_ERR_CHANGED;
    default:
        return H5C_ERR_IO;
    }
}

const char *errno_text(int error)
{
    static _Thread_local char text[64];
    return strerror_r(error, text, sizeof text);
}

void messages_clear(void)
{
    first_message = NULL;
    while (messages) {
        struct message *next = messages->next;
        free(messages->text);
        free(messages);
        messages = next;
    }
}

void report_suspend(struct call_report *report)
{
    *report = (struct call_report){cause, messages, first_message, errno};
    messages = NULL;
    first_message = NULL;
}

void report_resume(const struct call_report *report)
{
    messages_clear();
    cause = report->cause;
    messages = report->messages;
    first_message = report->first_message;
    errno = report->error_number;
}

static void at_thread_exit(void *unused)
{
    (void)unused;
    messages_clear();
}

static void create_thread_exit_key(void)
{
    have_thread_exit_key = pthread_key_create(&thread_exit_key, at_thread_exit) == 0;
}

static void print_part(FILE *stream, const char *text, const char *separator)
{
    if (text) {
        text_print(stream, (struct bytes){text, strnlen(text, QUOTED_NAME_BYTES)}, "");
        fputs(separator, stream);
    }
}

static char *compose(const char *file, const char *name, const char *attribute)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    print_part(stream, file && pinned_name_path(file) ? pinned_name_path(file) : file, ": ");
    print_part(stream, name, ": ");
    if (attribute)
        fputs("attribute ", stream);
    print_part(stream, attribute, ": ");
    print_part(stream, cause.text, "");
    fclose(stream);
    return text;
}

const char *message_add(const char *file, const char *name, const char *attribute)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_thread_exit_key);
    if (have_thread_exit_key)
        pthread_setspecific(thread_exit_key, &thread_exit_key);

    const char *text = "out of memory while describing an error";
    struct message *message = malloc(sizeof *message);
    if (message) {
        *message = (struct message){messages, compose(file, name, attribute)};
        messages = message;
        text = message->text ? message->text : text;
    }
    if (!first_message)
        first_message = text;
    return text;
}

const char *h5c_last_error(void)
{
    return first_message ? first_message : "";
}

const char *h5c_strerror(int status)
{
    switch (status) {
#define MEANING(name, value, meaning)                                                              \
    case name:                                                                                     \
        return meaning;
        H5C_STATUSES(MEANING)
    default:
        return "unknown status";
    }
}
