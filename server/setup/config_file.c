#include "server/setup/config_file.h"

#include <ctype.h>
#include <errno.h>

#include "proto/util/text_file.h"
#include "server/os/log.h"

#define UTF8_MARK "\xef\xbb\xbf"

/* Returns NULL, or what is wrong. */
static const char *load(const char *path, struct buffer *content)
{
    const char *problem = text_file_load(path, "it has NUL bytes: save it as UTF-8", content);
    for (char *end = content->data; !problem && (end = strchr(end, '\r')); end++)
        *end = end[1] == '\n' ? ' ' : '\n';
    return problem;
}

static char *trim(char *text)
{
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t\v\f");
}

/* '#' and ';' begin a comment only at the start of a word, so a path may contain them. */
static char *without_comment(char *line)
{
    char *sign = strpbrk(line, "#;");
    while (sign && sign > line && !isspace((unsigned char)sign[-1]))
        sign = strpbrk(sign + 1, "#;");
    if (sign)
        *sign = '\0';
    return line;
}

static char *unquoted(char *value)
{
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

bool config_file_read(const char *path, config_handler *take, void *context)
{
    static struct buffer content;
    const char *problem = load(path, &content);
    if (problem) {
        log_line("cannot read %s: %s", path, problem);
        return false;
    }
    bool ok = true;
    char *rest = content.data;
    if (strncmp(rest, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        rest += strlen(UTF8_MARK);
    for (int number = 1; rest; number++) {
        char *line = trim(without_comment(strsep(&rest, "\n")));
        if (*line == '[' && !strchr(line, ']')) {
            log_line("%s: line %d is not of the form 'name = value'", path, number);
            ok = false;
        } else if (*line && *line != '[') {
            const char *name = trim(strsep(&line, "=:"));
            ok &= take(context, name, line ? unquoted(trim(line)) : NULL);
        }
    }
    return ok;
}
