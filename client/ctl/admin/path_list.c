#include "client/ctl/admin/path_list.h"

#include <pwd.h>

#include "proto/util/text.h"
#include "proto/util/text_file.h"

#define UTF8_MARK "\xef\xbb\xbf"

static bool cut_start(char **text, const char *start)
{
    bool found = strncmp(*text, start, strlen(start)) == 0;
    *text += found ? strlen(start) : 0;
    return found;
}

static bool cut_end(char *text, const char *end)
{
    bool found = text_ends_with(text, end);
    if (found)
        text[strlen(text) - strlen(end)] = '\0';
    return found;
}

static char *trim(char *line)
{
    static const char *const blanks[] = {" ", "\t", "\u00a0", "\u200b", UTF8_MARK, "\x1a"};
    for (size_t i = 0; i < LENGTH(blanks);)
        i = cut_start(&line, blanks[i]) || cut_end(line, blanks[i]) ? 0 : i + 1;
    return line;
}

static char *unquote(char *line)
{
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};
    for (size_t i = 0; i < LENGTH(quotes); i++) {
        char *inside = line;
        if (cut_start(&inside, quotes[i][0]) && cut_end(inside, quotes[i][1]))
            return inside;
    }
    return line;
}

/* Returns a new string. Unlike wordexp and glob, expands nothing but a leading tilde. */
static char *expand_tilde(const char *path)
{
    size_t length = *path == '~' ? strcspn(path, "/") : 0;
    const char *home = length == 1 ? getenv("HOME") : NULL;
    if (length > 0 && !home) {
        char *user = allocated(strndup(path + 1, length - 1));
        const struct passwd *account = *user ? getpwnam(user) : getpwuid(getuid());
        home = account ? account->pw_dir : NULL;
        free(user);
    }
    return string_printf("%s%s", home ? home : "", home ? path + length : path);
}

/* Trims and unquotes a line only if no file has that exact name. */
static void take_line(char *line, warm_queue *queue)
{
    if (access(line, F_OK) == 0) {
        warm_queue_add(queue, line);
        return;
    }
    line = trim(line);
    if (*line == '#' && access(line, F_OK))
        return;
    char *path = expand_tilde(unquote(line));
    if (*path)
        warm_queue_add(queue, path);
    free(path);
}

bool path_list_read(const char *name, bool nul_ended, warm_queue *queue)
{
    struct buffer content = {0};
    const char *if_nuls = "it has NUL bytes: use --null if they end its paths, or save it as UTF-8";
    const char *problem =
        text_file_load(strcmp(name, "-") == 0 ? NULL : name, nul_ended ? NULL : if_nuls, &content);
    if (problem) {
        fail("cannot read the list %s: %s", name, problem);
    } else {
        for (char *next = content.data; next < content.data + content.size;) {
            char *line = next;
            next += strcspn(next, nul_ended ? "" : "\r\n");
            *next++ = '\0';
            if (!nul_ended)
                take_line(line, queue);
            else if (*line)
                warm_queue_add(queue, line);
        }
    }
    buffer_deinit(&content);
    return !problem;
}
