#include "proto/wire/plugin_path.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool is_connector_folder(const char *folder)
{
    return fnmatch("?(*/)" CONNECTOR_FOLDER "*(/)", folder, FNM_EXTMATCH) == 0;
}

char *plugin_path_of_filters(void)
{
    const char *named = secure_getenv(PLUGIN_PATH_VARIABLE);
    char *path = named ? strdup(named) : NULL, *end = path;
    if (!path || !strstr(path, CONNECTOR_FOLDER))
        return path;
    for (char *rest = path, *folder; (folder = strsep(&rest, ":"));) {
        size_t length = strlen(folder);
        if (length > 0 && !is_connector_folder(folder)) {
            end = (char *)memmove(end, folder, length) + length;
            *end++ = ':';
        }
    }
    if (end == path) {
        free(path);
        return NULL;
    }
    end[-1] = '\0';
    return path;
}
