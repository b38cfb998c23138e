#include "server/os/log.h"

#include <stdarg.h>
#include <string.h>

#include "proto/util/text.h"

void log_line(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fputs("h5cached: ", stderr);
    text_print(stderr, (struct bytes){line, strlen(line)}, "");
    fputc('\n', stderr);
}
