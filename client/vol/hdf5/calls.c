#include "client/vol/hdf5/calls.h"

#include <dlfcn.h>

struct hdf5_calls hdf5;

static hid_t (*decode_unbounded)(const void *), (*decode_bounded)(const void *, size_t);
/* The deprecated calls for error handlers. A libhdf5 without them can have no such handler. */
static herr_t (*get_old_handler)(H5E_auto2_t *, void **), (*set_old_handler)(H5E_auto2_t, void *);

void *library_at(const void *address)
{
    Dl_info caller, found;
    if (!dladdr(address, &caller))
        return NULL;
    void *library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        library = dlopen(NULL, RTLD_LAZY);
    void *call = library ? dlsym(library, "H5PLappend") : NULL;
    return call && dladdr(call, &found) && found.dli_fbase == caller.dli_fbase ? library : NULL;
}

const H5VL_class_t *library_native_class(void *library)
{
    __typeof__(H5VLget_connector_id_by_value) *find =
        dlsym(library, "H5VLget_connector_id_by_value");
    __typeof__(H5VLintrospect_get_conn_cls) *inspect =
        dlsym(library, "H5VLintrospect_get_conn_cls");
    __typeof__(H5VLclose) *release = dlsym(library, "H5VLclose");
    const H5VL_class_t *native = NULL;
    hid_t id = find && inspect && release ? find(H5_VOL_NATIVE) : H5I_INVALID_HID;
    if (id < 0)
        return NULL;
    inspect(&id, id, H5VL_GET_CONN_LVL_TERM, &native); /* any object will do */
    release(id);
    return native;
}

bool calls_bind(void *library)
{
    __typeof__(H5get_libversion) *get_version = dlsym(library, "H5get_libversion");
    bool has_all = get_version && get_version(&hdf5.major, &hdf5.minor, &hdf5.release) >= 0;
    /* A program that links libhdf5 has its own copies of the ids, and libhdf5 uses those. */
    bool is_programs = dlsym(RTLD_DEFAULT, "H5get_libversion") == (void *)get_version;
    void *owner_of_ids = is_programs ? RTLD_DEFAULT : library;
#define BIND_CALL(name) has_all &= (hdf5.name = dlsym(library, #name)) != NULL;
#define BIND_ID(name, symbol) has_all &= (hdf5.name = dlsym(owner_of_ids, #symbol)) != NULL;
    HDF5_CALLS(BIND_CALL)
    HDF5_IDS(BIND_ID)
    decode_unbounded = dlsym(library, "H5Tdecode");
    decode_bounded = dlsym(library, "H5Tdecode2");
    get_old_handler = dlsym(library, "H5Eget_auto1");
    set_old_handler = dlsym(library, "H5Eset_auto1");
    return has_all && (decode_bounded || decode_unbounded);
}

hid_t type_decode(struct bytes encoded)
{
    if (encoded.size == 0)
        return H5I_INVALID_HID;
    hid_t decoded = decode_bounded ? decode_bounded(encoded.data, encoded.size)
                                   : decode_unbounded(encoded.data);
    if (decoded < 0)
        return decoded;
    /* Copy the type: only H5Tcopy marks the references within a sequence as being in memory. */
    hid_t type = hdf5.H5Tcopy(decoded);
    hdf5.H5Idec_ref(decoded);
    return type;
}

struct quiet quiet_begin(void)
{
    struct quiet quiet = {.is_modern = true};
    hdf5.H5Eauto_is_v2(H5E_DEFAULT, &quiet.is_modern);
    if (quiet.is_modern) {
        hdf5.H5Eget_auto2(H5E_DEFAULT, &quiet.handler, &quiet.context);
        hdf5.H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    } else {
        get_old_handler(&quiet.handler, &quiet.context);
        set_old_handler(NULL, NULL);
    }
    return quiet;
}

void quiet_end(struct quiet quiet)
{
    hdf5.H5Eclear2(H5E_DEFAULT);
    if (quiet.is_modern)
        hdf5.H5Eset_auto2(H5E_DEFAULT, quiet.handler, quiet.context);
    else
        set_old_handler(quiet.handler, quiet.context);
}
