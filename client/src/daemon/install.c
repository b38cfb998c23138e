#include "client/src/daemon/install.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "h5ctools.h"
#include "proto/util/table.h"
#include "proto/wire/endpoint.h"
#include "proto/wire/plugin_path.h"

static const char *package_path = "";

void tools_set_package_path(const char *folders)
{
    package_path = folders;
}

static bool find_near(const char *neighbour, char program[PATH_MAX])
{
    static const char *const places[] = {".", "../bin", H5C_BINDIR_FROM_LIBDIR};
    char resolved[PATH_MAX];
    if (!realpath(neighbour, resolved))
        return false;
    const char *folder = dirname(resolved);
    if (strcmp(strrchr(resolved, '/') + 1, CONNECTOR_FOLDER) == 0)
        folder = dirname(resolved);
    for (size_t i = 0; i < LENGTH(places); i++)
        if (snprintf(program, PATH_MAX, "%s/%s/" PROGRAM_NAME, folder, places[i]) < PATH_MAX &&
            access(program, X_OK) == 0)
            return true;
    return false;
}

/* An absolute path, or a name to look for in PATH. */
static void find_program(const char *named, char program[PATH_MAX])
{
    static const char installed[] = H5C_INSTALLED_BINDIR "/" PROGRAM_NAME;
    Dl_info library;
    bool is_shared = dladdr(installed, &library) && strstr(library.dli_fname, ".so");
    if (named ? strchr(named, '/') && realpath(named, program)
              : find_near(is_shared ? library.dli_fname : "/proc/self/exe", program))
        return;
    const char *usual = access(installed, X_OK) == 0 ? installed : PROGRAM_NAME;
    snprintf(program, PATH_MAX, "%s", named ? named : usual);
}

static bool find_plugins_in(const char *packages, size_t length, char plugins[PATH_MAX])
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s/hdf5plugin/plugins", (int)length, packages);
    return packages[0] == '/' && realpath(path, plugins);
}

static bool find_plugins_in_prefix(const char *bin, char plugins[PATH_MAX])
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/../lib", bin);
    DIR *entries = opendir(path);
    bool is_found = false;
    for (struct dirent *entry; entries && !is_found && (entry = readdir(entries));) {
        snprintf(path, sizeof path, "%s/../lib/%s/site-packages", bin, entry->d_name);
        is_found = fnmatch("python3*", entry->d_name, 0) == 0 &&
                   find_plugins_in(path, strlen(path), plugins);
    }
    if (entries)
        closedir(entries);
    return is_found;
}

/* Looks for hdf5plugin in Python's path, then beside the daemon's package, then in its prefix. */
static bool find_plugins(const char *program, char plugins[PATH_MAX])
{
    for (const char *folder = package_path; *folder; folder += strspn(folder, ":")) {
        size_t length = strcspn(folder, ":");
        if (find_plugins_in(folder, length, plugins))
            return true;
        folder += length;
    }
    char bin[PATH_MAX];
    if (program[0] != '/' || !realpath(program, bin))
        return false;
    *strrchr(bin, '/') = '\0';
    const char *package = strrchr(bin, '/');
    return (package && find_plugins_in(bin, (size_t)(package - bin), plugins)) ||
           find_plugins_in_prefix(bin, plugins);
}

void install_find(const char *program, struct install *install)
{
    find_program(program, install->program);
    if (!find_plugins(install->program, install->plugins))
        install->plugins[0] = '\0';
}

static uint64_t version_of(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    uint64_t numbers[] = {status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    return hash_bytes(numbers, sizeof numbers);
}

uint64_t install_identity(const struct install *install)
{
    char *named = plugin_path_of_filters();
    uint64_t parts[] = {version_of(install->program), version_of(install->plugins),
                        hash_text(named)};
    free(named);
    return hash_bytes(parts, sizeof parts) | 1;
}
