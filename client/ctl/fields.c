#include "client/ctl/fields.h"

#include <stdlib.h>
#include <string.h>

#include "client/ctl/command.h"

/* Cuts off the next name, without the spaces around it. A backslash protects what follows it. */
static const char *take_name(char **rest)
{
    char *name = *rest + strspn(*rest, " "), *in = name, *out = name, *end = name;
    for (; *in && *in != ','; in++) {
        bool escaped = in[0] == '\\' && in[1];
        in += escaped;
        *out++ = *in;
        if (escaped || *in != ' ')
            end = out;
    }
    *rest = *in ? in + 1 + strspn(in + 1, " ") : in;
    *end = '\0';
    return name;
}

const char *fields_add(struct fields *fields, char *list)
{
    do {
        const char *name = take_name(&list);
        if (!*name)
            return "a name is empty";
        for (size_t i = 0; i < fields->count; i++)
            if (strcmp(fields->names[i], name) == 0)
                return "a name comes twice";
        fields->names = allocated(reallocarray(fields->names, fields->count + 1, sizeof name));
        fields->names[fields->count++] = name;
    } while (*list);
    return NULL;
}

void fields_deinit(struct fields *fields)
{
    free(fields->names);
}
