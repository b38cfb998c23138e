#include "server/worker/hdf5/plugins.h"

#include <H5PLextern.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <lzf.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/wire/endpoint.h"
#include "server/worker/hdf5/failure.h"

#define FILTER_LZF 32000
#define CHUNK_SIZE_PARAMETER 2

/* Returns the decoded size, or 0. The stream lacks that size, so the buffer grows until it fits. */
static size_t decode_lzf(unsigned flags, size_t n_parameters, const unsigned *parameters,
                         size_t size, size_t *capacity, void **buffer)
{
    if (!(flags & H5Z_FLAG_REVERSE) || size == 0 || size > UINT_MAX)
        return 0;
    size_t hint = n_parameters > CHUNK_SIZE_PARAMETER ? parameters[CHUNK_SIZE_PARAMETER] : 0;
    for (size_t room = MAX(hint, size);; room = MIN(2 * room, UINT_MAX)) {
        void *decoded = H5allocate_memory(room, false);
        if (!decoded)
            return 0;
        size_t decoded_size = lzf_decompress(*buffer, (unsigned)size, decoded, (unsigned)room);
        if (decoded_size > 0) {
            H5free_memory(*buffer);
            *buffer = decoded;
            *capacity = room;
            return decoded_size;
        }
        bool needs_room = errno == E2BIG;
        H5free_memory(decoded);
        if (!needs_room || room == UINT_MAX)
            return 0;
    }
}

bool plugins_init(void)
{
    /* Prepend the folder, since some versions of libhdf5 stop searching at a missing one. */
    const char *hdf5plugin = getenv(HDF5PLUGIN_VARIABLE);
    if (hdf5plugin && *hdf5plugin && H5PLprepend(hdf5plugin) < 0)
        return false;
    static const H5Z_class2_t lzf = {.version = H5Z_CLASS_T_VERS,
                                     .id = FILTER_LZF,
                                     .decoder_present = true,
                                     .name = "lzf",
                                     .filter = decode_lzf};
    return H5Zregister(&lzf) >= 0;
}

static bool register_filter(void *library)
{
    __typeof__(H5PLget_plugin_type) *type = dlsym(library, "H5PLget_plugin_type");
    __typeof__(H5PLget_plugin_info) *info = dlsym(library, "H5PLget_plugin_info");
    const H5Z_class2_t *filter = type && info && type() == H5PL_TYPE_FILTER ? info() : NULL;
    /* As in libhdf5's own search, the first plugin found for a filter id wins. */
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

static void list_plugin_folders(char *list, size_t size)
{
    unsigned n_folders = 0;
    H5PLsize(&n_folders);
    for (unsigned i = 0; i < n_folders; i++) {
        char folder[KIB] = "";
        size_t used = strlen(list);
        H5PLget(i, folder, sizeof folder - 1);
        snprintf(list + used, size - used, "%s%s", i > 0 ? ":" : "", folder);
    }
}

int plugins_check(hid_t dataset_creation)
{
    for (int i = 0; i < H5Pget_nfilters(dataset_creation); i++) {
        char name[256] = "", folders[KIB] = "";
        H5Z_filter_t id = H5Pget_filter2(dataset_creation, (unsigned)i, NULL, NULL, NULL,
                                         sizeof name, name, NULL);
        htri_t available;
        IGNORING_LEAKS(available = H5Zfilter_avail(id));
        if (id < 0 || available > 0)
            continue;
        list_plugin_folders(folders, sizeof folders);
        return failure(H5C_ERR_FILTER,
                       "it needs filter %d (%s), and the daemon found no plugin for that in %s; "
                       "install hdf5plugin, or name the plugin's folder in HDF5_PLUGIN_PATH",
                       id, *name ? name : "unnamed", folders);
    }
    return H5C_OK;
}
