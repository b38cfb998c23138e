#include "client/ctl/format/terminal.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "client/ctl/format/tabulate.h"

/* A signal that comes just before a wait is noticed at most this late. */
#define LONGEST_WAIT (250 * MILLISECOND)
#define BAR_WIDTH 24
#define USUAL_COLUMNS 80
#define ERASE_REST "\033[K"

static SCREEN *screen;
static volatile sig_atomic_t fatal_signal;
static bool has_keyboard, has_quit, wants_help;

static void note_signal(int number)
{
    fatal_signal = number;
}

static void restore(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
}

bool screen_open(void)
{
    if (!isatty(STDOUT_FILENO) || !(screen = newterm(NULL, stdout, stdin)))
        return false;
    if (!tigetstr("cup")) {
        restore();
        return false;
    }
    /* Curses deals with SIGTSTP and SIGWINCH by itself. */
    catch_signals((int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, 0},
                  note_signal);
    atexit(restore);
    has_keyboard = isatty(STDIN_FILENO);
    cbreak();
    noecho();
    nodelay(stdscr, true);
    curs_set(0);
    return true;
}

void screen_close(void)
{
    restore();
    if (fatal_signal) {
        signal(fatal_signal, SIG_DFL);
        raise(fatal_signal);
    }
}

void screen_size(size_t *width, size_t *height)
{
    *width = (size_t)COLS;
    *height = (size_t)LINES;
}

void screen_show(struct bytes lines)
{
    erase();
    bool has_titles = false;
    const char *line = lines.data, *end;
    for (int y = 0; y < LINES && (end = memchr(line, '\n', lines.data + lines.size - line)); y++) {
        move(y, 0);
        clrtobot(); /* erase any overflow from the line above */
        addnstr(line, (int)(end - line));
        if (has_titles)
            mvchgat(y, 0, -1, A_REVERSE, 0, NULL);
        has_titles = end == line;
        line = end + 1;
    }
    refresh();
}

/* True if the view must be drawn again. */
static bool take_keys(void)
{
    bool resized = false, wanted_help = wants_help;
    for (int key; has_keyboard && !has_quit && (key = getch()) != ERR;) {
        has_quit = key == 'q' || key == 'Q';
        resized |= key == KEY_RESIZE;
        if (key != KEY_RESIZE)
            wants_help = key == '?' && !wants_help;
    }
    return resized || wants_help != wanted_help;
}

bool screen_wants_help(void)
{
    return wants_help;
}

void screen_wait(int64_t deadline)
{
    for (int64_t left;
         !take_keys() && !has_quit && !fatal_signal && (left = deadline - monotonic_ns()) > 0;) {
        struct pollfd keyboard = {.fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN};
        poll(&keyboard, 1, (int)(MIN(left, LONGEST_WAIT) / MILLISECOND) + 1);
        has_quit = keyboard.revents & (POLLHUP | POLLERR);
    }
}

bool screen_is_over(void *unused)
{
    (void)unused;
    if (screen)
        take_keys();
    return has_quit || fatal_signal;
}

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
