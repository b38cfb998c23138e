#include "server/setup/config.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "proto/util/text_file.h"
#include "server/os/log.h"

struct config_parse {
    setting_handler *handler;
    void *context;
    bool refused;
};

static const char *keep_unquoted(const char *value)
{
    static char kept[16 * KIB], *next = kept;
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
    length -= quoted ? 2 : 0;
    if (length >= (size_t)(kept + sizeof kept - next))
        return "";
    char *copy = memcpy(next, value + quoted, length);
    next += length + 1;
    return copy;
}

static int take_line(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    struct config_parse *parse = context;
    parse->refused |= !parse->handler(name, value ? keep_unquoted(value) : NULL, parse->context);
    return true;
}

/* Returns NULL, or what is wrong. */
static const char *load(const char *path, struct buffer *content)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return strerror(errno);
    const char *problem = text_file_read(file, content);
    fclose(file);
    if (problem || (problem = text_file_decode(content)))
        return problem;
    if (strlen(content->data) < content->size)
        return "it has NUL bytes: save it as UTF-8";
    /* inih ends a line only at LF. */
    for (char *end = content->data; (end = strchr(end, '\r')); end++)
        *end = end[1] == '\n' ? ' ' : '\n';
    return NULL;
}

bool config_read(const char *path, setting_handler *handler, void *context)
{
    /* Debian's inih takes these at run time. */
    ini_allow_multiline = false;
    ini_allow_no_value = true;
    ini_inline_comment_prefixes = ";#";
    ini_max_line = 8 * KIB;
    struct config_parse parse = {handler, context, false};
    struct buffer content = {0};
    const char *problem = load(path, &content);
    int line = problem ? 0 : ini_parse_string(content.data, take_line, &parse);
    if (problem)
        log_line("cannot read %s: %s", path, problem);
    else if (line)
        log_line("%s: line %d is not of the form 'name = value'", path, line);
    buffer_deinit(&content);
    return !problem && !line && !parse.refused;
}
