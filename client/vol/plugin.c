/* Gives a libhdf5 the connector, as a plugin or through preload.so, in a class that suits it. */
#include <H5PLextern.h>
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "client/vol/connector.h"
#include "client/vol/hdf5/internals.h"
#include "client/vol/state/handover.h"
#include "h5creport.h"

#define EXPORTED __attribute__((visibility("default")))
#define MOST_PLUGIN_BYTES GIB
/* Version 0 of the class, in libhdf5 1.12, has this size and starts as the current one does. */
#define FIRST_CLASS_BYTES 616

typedef const H5VL_class_t *class_chooser(void *library);
EXPORTED class_chooser h5cached_connector_for;
EXPORTED bool h5cached_register(const void *caller);
EXPORTED bool h5cached_report_if_unusable(const void *caller);

static void *open_untested(const char *name, unsigned flags, hid_t access, hid_t transfer,
                           void **request)
{
    tools_count_open(service_client(), name, NATIVE_FOR_RELEASE, false);
    return hdf5.native->file_cls.open(name, flags, access, transfer, request);
}

static H5VL_class_t untested;

/* The native connector under our name. NULL for a version of the class whose size is not known. */
static H5VL_class_t *rename_class(const H5VL_class_t *native, H5VL_class_t *copy)
{
    static_assert(FIRST_CLASS_BYTES <= sizeof *copy, "the first version is the shorter");
    if (native->version != H5VL_VERSION && native->version != 0)
        return NULL;
    memcpy(copy, native, native->version ? sizeof *copy : FIRST_CLASS_BYTES);
    copy->value = CONNECTOR_VALUE;
    copy->name = CONNECTOR_NAME;
    return copy;
}

static const H5VL_class_t *untested_class(const H5VL_class_t *native)
{
    H5VL_class_t *connector = rename_class(native, &untested);
    if (native->version == H5VL_VERSION) {
        connector->terminate = NULL;
        connector->file_cls.open = open_untested;
    }
    return connector;
}

/* The connector's state is that of one libhdf5, so a further one gets a copy of this library. */
static class_chooser *load_copy(void)
{
    Dl_info self;
    int original = dladdr(&untested, &self) ? open(self.dli_fname, O_RDONLY | O_CLOEXEC) : -1;
    int copy =
        memfd_create(CONNECTOR_NAME, MFD_CLOEXEC); /* stays open, so that its path is unique */
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    void *library =
        sendfile(copy, original, NULL, MOST_PLUGIN_BYTES) > 0 ? dlopen(path, RTLD_NOW) : NULL;
    fd_close(&original);
    return library ? dlsym(library, "h5cached_connector_for") : NULL;
}

/* The class for a second libhdf5. If no copy of this library loads, all its calls go native. */
static const H5VL_class_t *class_for_another(void *library, const H5VL_class_t *native)
{
    static class_chooser *in_copy;
    if (in_copy || (in_copy = load_copy()))
        return in_copy(library);
    static H5VL_class_t passing;
    return rename_class(native, &passing);
}

const H5VL_class_t *h5cached_connector_for(void *library)
{
    static pthread_mutex_t choosing = PTHREAD_MUTEX_INITIALIZER;
    const H5VL_class_t *native = library_native_class(library), *chosen = NULL;
    pthread_mutex_lock(&choosing);
    if (native && hdf5.native && hdf5.native != native) {
        chosen = class_for_another(library, native);
    } else if (native) {
        hdf5.native = native;
        bool is_tested = native->version == H5VL_VERSION && calls_bind(library) &&
                         internals_bind(library) &&
                         tools_watch(library, hand_over_identity, NULL) == H5C_OK;
        chosen = is_tested ? connector_class() : untested_class(native);
    }
    pthread_mutex_unlock(&choosing);
    return chosen;
}

/* Registers the connector with the libhdf5 that contains `caller`. False if that cannot take it. */
bool h5cached_register(const void *caller)
{
    void *library = library_at(caller);
    const H5VL_class_t *chosen = library ? h5cached_connector_for(library) : NULL;
    __typeof__(H5VLregister_connector) *add =
        chosen && chosen->version == H5VL_VERSION ? dlsym(library, "H5VLregister_connector") : NULL;
    return add && add(chosen, H5P_DEFAULT) >= 0;
}

/* Tells the job's summary of a libhdf5 that will never show the connector an open. */
bool h5cached_report_if_unusable(const void *caller)
{
    void *library = library_at(caller);
    Dl_info found = {0};
    bool is_unusable = !library || !dlsym(library, "H5Dread_multi"); /* new in 1.14 */
    if (is_unusable && dladdr(caller, &found))
        tools_count_open(NULL, found.dli_fname, NATIVE_FOR_RELEASE, false);
    return is_unusable;
}

/* A libhdf5 with no VOL calls this as it seeks a filter, and may never call H5PLget_plugin_info. */
EXPORTED H5PL_type_t H5PLget_plugin_type(void)
{
    void *library = library_at(__builtin_return_address(0));
    if (library && !library_native_class(library))
        restore_usual_plugin_folders(library, __builtin_return_address(0));
    return H5PL_TYPE_VOL;
}

EXPORTED const void *H5PLget_plugin_info(void)
{
    /* 1.10 takes any plugin for a filter, and gives up its search at a NULL. */
    static const H5VL_class_t nothing = {.value = -1, .name = ""};
    void *library = library_at(__builtin_return_address(0));
    if (library)
        restore_usual_plugin_folders(library, __builtin_return_address(0));
    const H5VL_class_t *chosen = library ? h5cached_connector_for(library) : NULL;
    return chosen ? chosen : &nothing;
}
