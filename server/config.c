#include "server/config.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "server/log.h"

struct reading {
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
    struct reading *reading = context;
    reading->refused |=
        !reading->handler(name, value ? keep_unquoted(value) : NULL, reading->context);
    return true;
}

bool config_read(const char *path, setting_handler *handler, void *context)
{
    /* Debian's inih takes these at run time. */
    ini_allow_multiline = false;
    ini_allow_no_value = true;
    ini_inline_comment_prefixes = ";#";
    ini_max_line = 8 * KIB;
    struct reading reading = {handler, context, false};
    FILE *file = fopen(path, "re");
    int line = file ? ini_parse_file(file, take_line, &reading) : 0;
    bool unreadable = !file || ferror(file);
    if (unreadable)
        log_line("cannot read %s: %s", path, strerror(errno));
    else if (line)
        log_line("%s: line %d is not of the form 'name = value'", path, line);
    if (file)
        fclose(file);
    return !unreadable && !line && !reading.refused;
}
