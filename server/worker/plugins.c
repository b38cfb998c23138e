#include "server/worker/plugins.h"

#include <H5PLextern.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>

#include "proto/util/base.h"

static bool register_filter(void *library)
{
    __typeof__(H5PLget_plugin_type) *type = dlsym(library, "H5PLget_plugin_type");
    __typeof__(H5PLget_plugin_info) *info = dlsym(library, "H5PLget_plugin_info");
    const H5Z_class2_t *filter = type && info && type() == H5PL_TYPE_FILTER ? info() : NULL;
    /* As in libhdf5's own search, the first one found for a number stands. */
    return filter && H5Zfilter_avail(filter->id) <= 0 && H5Zregister(filter) >= 0;
}

static void load_folder(const char *folder)
{
    DIR *entries = opendir(folder);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        void *library = fnmatch("lib*.so*", entry->d_name, 0) ? NULL : dlopen(path, RTLD_LAZY);
        if (library && !register_filter(library))
            dlclose(library);
    }
    if (entries)
        closedir(entries);
}

void plugins_load_all(void)
{
    unsigned allowed = 0, n_folders = 0;
    H5PLget_loading_state(&allowed);
    H5PLset_loading_state(0);
    if (allowed & H5PL_FILTER_PLUGIN)
        H5PLsize(&n_folders);
    for (unsigned i = 0; i < n_folders; i++) {
        char folder[PATH_MAX] = "";
        if (H5PLget(i, folder, sizeof folder - 1) > 0)
            load_folder(folder);
    }
}
