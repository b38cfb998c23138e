#include "client/ctl/path_list.h"

#include <errno.h>
#include <iconv.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/command.h"
#include "proto/wire.h"

#define UTF8_MARK "\xef\xbb\xbf"

static bool slurp(const char *name, struct writer *content)
{
    FILE *stream = strcmp(name, "-") == 0 ? stdin : fopen(name, "r");
    if (!stream)
        return false;
    do
        content->size += fread(allocated(writer_reserve(content, BUFSIZ)), 1, BUFSIZ, stream);
    while (!feof(stream) && !ferror(stream));
    bool complete = !ferror(stream);
    if (stream != stdin)
        fclose(stream);
    return complete;
}

/* Without a byte order mark the bytes stay as they are, since paths need be in no encoding. */
static bool decode_utf16(struct writer *content)
{
    if (content->size < 2 ||
        (memcmp(content->data, "\xff\xfe", 2) != 0 && memcmp(content->data, "\xfe\xff", 2) != 0))
        return true;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    struct writer decoded = {0};
    size_t left = content->size, room = 2 * content->size;
    char *from = content->data, *to = allocated(writer_reserve(&decoded, room));
    bool is_valid = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    decoded.size = (size_t)(to - decoded.data);
    writer_deinit(content);
    *content = decoded;
    return is_valid;
}

static bool cut_start(char **text, const char *start)
{
    bool found = strncmp(*text, start, strlen(start)) == 0;
    *text += found ? strlen(start) : 0;
    return found;
}

static bool cut_end(char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    bool found = length >= end_length && strcmp(text + length - end_length, end) == 0;
    if (found)
        text[length - end_length] = '\0';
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

/* Returns a new string. Unlike wordexp and glob, this gives no other character a meaning. */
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
    char *expanded;
    int size = asprintf(&expanded, "%s%s", home ? home : "", home ? path + length : path);
    return allocated(size < 0 ? NULL : expanded);
}

/* A file may really have such a name, so a line is tidied only if it names none as it stands. */
static void take_line(char *line, path_handler *handler, void *context)
{
    if (access(line, F_OK) == 0) {
        handler(line, context);
        return;
    }
    line = trim(line);
    if (*line == '#' && access(line, F_OK))
        return;
    char *path = expand_tilde(unquote(line));
    if (*path)
        handler(path, context);
    free(path);
}

bool path_list_read(const char *name, bool nul_ended, path_handler *handler, void *context)
{
    struct writer content = {0};
    const char *problem = NULL;
    if (!slurp(name, &content))
        problem = strerror(errno);
    else if (!nul_ended && !decode_utf16(&content))
        problem = "it starts as UTF-16, but is not";
    else if (!nul_ended && memchr(content.data, '\0', content.size))
        problem = "it has NUL bytes: use --null if they end its paths, or save it as UTF-8";
    if (problem) {
        fail("cannot read the list %s: %s", name, problem);
    } else {
        *(char *)allocated(writer_reserve(&content, 1)) = '\0';
        for (char *next = content.data; next < content.data + content.size;) {
            char *line = next;
            next += strcspn(next, nul_ended ? "" : "\r\n");
            *next++ = '\0';
            if (!nul_ended)
                take_line(line, handler, context);
            else if (*line)
                handler(line, context);
        }
    }
    writer_deinit(&content);
    return !problem;
}
