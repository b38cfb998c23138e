#include "client/ctl/base/diagnostics.h"

#include <signal.h>
#include <stdarg.h>

#include "proto/util/text.h"

static void report(const char *format, va_list arguments)
{
    char *message;
    int length = vasprintf(&message, format, arguments);
    if (length < 0) {
        fputs("h5cctl: out of memory\n", stderr);
        return;
    }
    fputs("h5cctl: ", stderr);
    text_print(stderr, (struct bytes){message, (size_t)length}, "");
    fputc('\n', stderr);
    free(message);
}

int fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

void fail_usage(const struct argp_state *state, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    argp_state_help(state, stderr, ARGP_HELP_SEE);
    exit(EXIT_USAGE);
}

int fail_library(void)
{
    return fail("%s", h5c_last_error());
}

void catch_signals(const int *numbers, void (*handler)(int number))
{
    for (; *numbers; numbers++)
        if (signal(*numbers, handler) == SIG_IGN)
            signal(*numbers, SIG_IGN);
}

void require_memory(bool succeeded)
{
    if (!succeeded)
        exit(fail("out of memory"));
}

void *allocated(void *memory)
{
    require_memory(memory != NULL);
    return memory;
}

char *string_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    require_memory(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    return text;
}

void print_line(const char *label, const char *text)
{
    fputs(label, stdout);
    text_print(stdout, bytes_of_text(text), "");
    putchar('\n');
}
