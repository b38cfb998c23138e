/*
 * Loads the connector into a program's libhdf5, through LD_PRELOAD. libhdf5's own way needs
 * HDF5_PLUGIN_PATH, which takes the place of the folders in which the program finds its filters.
 *
 * As it starts, libhdf5 reads HDF5_VOL_CONNECTOR. This library then registers the connector and
 * answers with its name. The environment stays as it is, and a libhdf5 that cannot take the
 * connector gets no name.
 *
 * This library reaches every process of a job, also in containers with another C library. So it
 * links none, and uses only calls that every C library has.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "proto/wire/plugin_path.h"
#include "proto/wire/tally_file.h"

#define EXPORTED __attribute__((visibility("default")))

/* Before glibc 2.34, a process has these only if it links libdl, as every libhdf5 does. */
#pragma weak dladdr
#pragma weak dlopen
#pragma weak dlsym

static bool call_connector(const char *function, const void *caller)
{
    Dl_info self;
    char path[PATH_MAX + sizeof CONNECTOR_LIBRARY];
    if (!dladdr || !dlopen || !dlsym || !dladdr((void *)call_connector, &self) ||
        !realpath(self.dli_fname, path))
        return false;
    memcpy(strrchr(path, '/') + 1, CONNECTOR_LIBRARY, sizeof CONNECTOR_LIBRARY);
    void *connector = dlopen(path, RTLD_NOW);
    bool (*call)(const void *) = connector ? dlsym(connector, function) : NULL;
    return call && call(caller);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED char *getenv(const char *name)
{
    /* secure_getenv acts as getenv in any process that can preload a library by its path. */
    char *value = secure_getenv(name);
    /* Every release of libhdf5 reads this as it starts. */
    if (strcmp(name, "HDF5_DEBUG") == 0 && secure_getenv(TALLY_VARIABLE))
        call_connector("h5cached_report_if_unusable", __builtin_return_address(0));
    bool is_ours = strcmp(name, CONNECTOR_VARIABLE) == 0 &&
                   (!value || !*value || strcmp(value, CONNECTOR_NAME) == 0);
    return is_ours && call_connector("h5cached_register", __builtin_return_address(0))
               ? CONNECTOR_NAME
               : value;
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): AddressSanitizer's own name */
EXPORTED const char *__asan_default_options(void);

/* Without this, a program with AddressSanitizer refuses to start after a preloaded library. */
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
