#include "client/ctl/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "client/ctl/units.h"

#define BAR_WIDTH 24
#define USUAL_COLUMNS 80
#define ERASE_REST "\033[K"

/* 0 if there is no terminal to draw on. */
static int terminal_width(void)
{
    const char *kind = getenv("TERM");
    struct winsize size;
    if ((kind && strcmp(kind, "dumb") == 0) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size))
        return 0;
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

void progress_show(size_t n_done, size_t n_files, int64_t elapsed)
{
    int width = terminal_width();
    if (width == 0 || n_files == 0)
        return;
    char bar[BAR_WIDTH + 1] = "", line[160];
    memset(bar, '#', BAR_WIDTH * n_done / n_files);
    double left = (double)elapsed / SECOND * (double)(n_files - n_done) / (double)MAX(n_done, 1);
    snprintf(line, sizeof line, "%3zu %% [%-*s] %zu of %zu files, %s left", 100 * n_done / n_files,
             BAR_WIDTH, bar, n_done, n_files, n_done ? format_seconds(left).text : "?");
    fprintf(stderr, "\r%.*s" ERASE_REST, width - 1, line);
    fflush(stderr);
}

void progress_erase(void)
{
    if (terminal_width() > 0)
        fputs("\r" ERASE_REST, stderr);
    fflush(stderr);
}
