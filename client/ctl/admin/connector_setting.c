#include "client/ctl/admin/connector_setting.h"

#include <libgen.h>
#include <limits.h>

#include "client/ctl/admin/daemon_figures.h"
#include "proto/util/threads.h"
#include "proto/wire/plugin_path.h"

#define CONNECTOR_VARIABLE "HDF5_VOL_CONNECTOR"
#define LIBRARY_NAME "libh5cvol.so"
#define LEAST_PATIENCE SECOND
#define MOST_PATIENCE (30 * SECOND)
#define SHARE_OF_PROGRAM_TIME 4

char *connector_folder(void)
{
    static const char *const places[] = {".", "../lib", H5C_LIBDIR_FROM_BINDIR};
    char program[PATH_MAX], path[2 * PATH_MAX];
    const char *bin = realpath("/proc/self/exe", program) ? dirname(program) : "/";
    for (size_t i = 0; i < LENGTH(places); i++) {
        snprintf(path, sizeof path, "%s/%s/" CONNECTOR_FOLDER "/" LIBRARY_NAME, bin, places[i]);
        char *folder = access(path, R_OK) == 0 ? realpath(dirname(path), NULL) : NULL;
        if (folder && !strchr(folder, ':'))
            return folder;
        if (folder) {
            fail("%s cannot name %s, which has a colon", PLUGIN_PATH_VARIABLE, folder);
            free(folder);
            return NULL;
        }
    }
    fail("this install has no VOL connector: use the conda package or the wheel, or build with "
         "the headers of libhdf5 1.14 or later");
    return NULL;
}

void connector_enable(const char *folder)
{
    const char *other = getenv(CONNECTOR_VARIABLE);
    if (other && *other && strcmp(other, "native") != 0 && strcmp(other, CONNECTOR_NAME) != 0) {
        fail("%s names another connector, which the command keeps", CONNECTOR_VARIABLE);
        return;
    }
    /* Where ours is the only folder, the connector adds those that libhdf5 has by default. */
    char *had = plugin_path_of_filters(), *path = NULL;
    require_memory(asprintf(&path, "%s%s%s", folder, had ? ":" : "", had ? had : "") > 0 &&
                   setenv(PLUGIN_PATH_VARIABLE, path, 1) == 0 &&
                   setenv(CONNECTOR_VARIABLE, CONNECTOR_NAME, 1) == 0);
    free(path);
    free(had);
}

static bool has_backlog(h5c_client *client)
{
    json_t *figures = figures_fetch(client);
    bool has = figure(figures, "backlog") > 0;
    json_decref(figures);
    return has;
}

void connector_await_learning(const char *socket, int64_t program_time)
{
    int64_t patience =
        MIN(MAX(program_time / SHARE_OF_PROGRAM_TIME, LEAST_PATIENCE), MOST_PATIENCE);
    int64_t deadline = monotonic_ns() + patience;
    h5c_client *client;
    if (h5c_connect(&client,
                    &(h5c_options){.socket = socket, .timeout_ms = LEAST_PATIENCE / MILLISECOND}))
        return;
    while (has_backlog(client) && monotonic_ns() < deadline)
        sleep_ns(2 * MILLISECOND);
    h5c_disconnect(client);
}
