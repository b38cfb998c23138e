#include "client/ctl/base/diagnostics.h"

#include <signal.h>
#include <stdarg.h>

#include "proto/util/text.h"

int fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message;
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    fputs("h5cctl: ", stderr);
    text_print(
        stderr,
        length < 0 ? bytes_of_text("out of memory") : (struct bytes){message, (size_t)length}, "");
    fputc('\n', stderr);
    free(length < 0 ? NULL : message);
    return EXIT_FAILURE;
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
