#include "client/ctl/admin/connector_setting.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>

#include "client/ctl/admin/daemon_figures.h"
#include "proto/util/threads.h"
#include "proto/wire/plugin_path.h"

#define PRELOAD_VARIABLE "LD_PRELOAD"
#define PRELOAD_LIBRARY "preload.so"
#define LEAST_PATIENCE SECOND
#define MOST_PATIENCE (30 * SECOND)
#define SHARE_OF_PROGRAM_TIME 4

/* LD_PRELOAD splits at spaces and colons, so a path with either is named through /proc instead. */
static char *name_for_loader(char *path)
{
    if (!strpbrk(path, " :"))
        return path;
    int fd = open(path, O_RDONLY | O_CLOEXEC); /* stays open until h5cctl exits */
    free(path);
    return string_printf("/proc/%d/fd/%d", getpid(), fd);
}

char *connector_loader(void)
{
    static const char *const places[] = {".", "../lib", H5C_LIBDIR_FROM_BINDIR};
    char program[PATH_MAX], path[2 * PATH_MAX];
    const char *bin = realpath("/proc/self/exe", program) ? dirname(program) : "/";
    for (size_t i = 0; i < LENGTH(places); i++) {
        snprintf(path, sizeof path, "%s/%s/" CONNECTOR_FOLDER "/" PRELOAD_LIBRARY, bin, places[i]);
        char *found = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
        if (found)
            return name_for_loader(found);
    }
    fail(
        "this install has no VOL connector: the wheel and the conda package have one, and so has a "
        "build with -DH5C_VOL_HEADERS=FOLDER, for the headers of libhdf5 1.14 or later");
    return NULL;
}

void connector_enable(const char *loader)
{
    const char *other = getenv(CONNECTOR_VARIABLE);
    if (other && *other && strcmp(other, "native") != 0 && strcmp(other, CONNECTOR_NAME) != 0) {
        fail("%s names another connector, which the command keeps", CONNECTOR_VARIABLE);
        return;
    }
    /* Append the loader, since a sanitizer's runtime must come first. */
    const char *had = getenv(PRELOAD_VARIABLE);
    char *list = string_printf("%s%s%s", had ? had : "", had && *had ? ":" : "", loader);
    require_memory(setenv(PRELOAD_VARIABLE, list, 1) == 0);
    unsetenv(CONNECTOR_VARIABLE);
    free(list);
}

static bool is_learning(h5c_client *client)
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
    while (is_learning(client) && monotonic_ns() < deadline)
        sleep_ns(2 * MILLISECOND);
    h5c_disconnect(client);
}
