/* Failures and signals. h5cctl exits when memory runs out, so callers need not handle that. */
#pragma once

#include <argp.h>
#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>

#include "h5cclient.h"
#include "proto/util/vector.h"

#define EXIT_USAGE 2

/* Each prints a line that is safe for a terminal. fail and fail_library return EXIT_FAILURE. */
int fail(const char *format, ...) PRINTF_LIKE(1);
int fail_library(void); /* prints h5c_last_error */
#define fail_usage(state, ...)                                                                     \
    (fail(__VA_ARGS__), argp_state_help(state, stderr, ARGP_HELP_SEE), exit(EXIT_USAGE))

/* Installs `handler` for the listed signals, unless they are ignored. The list ends with 0. */
void catch_signals(const int *numbers, void (*handler)(int number));

/* Exits unless an allocation succeeded. `allocated` returns its argument. */
void require_memory(bool succeeded);
void *allocated(void *memory) __attribute__((returns_nonnull));
#define PUSH(vector, ...) (vector_push(vector, __VA_ARGS__), require_memory(!(vector)->failed))
/* The caller frees the result. */
char *string_printf(const char *format, ...) PRINTF_LIKE(1);

/* Prints `label`, then `text` escaped for a terminal, and a newline. */
void print_line(const char *label, const char *text);

/* Text that is printed into memory. */
struct memory_text {
    FILE *stream;
    char *data;
    size_t size;
};

static inline FILE *memory_text_open(struct memory_text *text)
{
    text->stream = allocated(open_memstream(&text->data, &text->size));
    __fsetlocking(text->stream, FSETLOCKING_BYCALLER);
    return text->stream;
}

/* The text printed since the stream was opened or rewound. Valid until the next write. */
static inline struct bytes memory_text_get(struct memory_text *text)
{
    bool complete = fflush(text->stream) == 0 && !ferror(text->stream);
    return (struct bytes){allocated(complete ? text->data : NULL), text->size};
}

static inline void memory_text_close(struct memory_text *text)
{
    fclose(text->stream);
    free(text->data);
}
