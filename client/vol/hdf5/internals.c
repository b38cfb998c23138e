#include "client/vol/hdf5/internals.h"

#include <dlfcn.h>
#include <endian.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/util/table.h"
#include "proto/wire/plugin_path.h"

#define PLUGIN_FOLDER_END "/plugin"
#define HIDDEN_NAME "/dev/null/h5cached" /* no real file can have this name */
#define HIDDEN_INCREMENT (4 * KIB)
#define FILES_WITH_OWN_NUMBERS 256
#define USUAL_SOFT_LINKS 16
#define USUAL_CONVERSION_BYTES MIB

/* Each series counts from its first tested release on, if internals_hold finds nothing moved. */
static const struct tested_series {
    unsigned major, minor, first;
} tested[] = {{1, 14, 1}, {2, 1, 0}, {2, 2, 0}};

/* The start of an H5P_genprop_t. */
struct hdf5_property {
    const char *name;
    size_t size;
    const void *value;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare their arguments */
#define PRIVATE_CALLS(X)                                                                           \
    X(hid_t, H5F_get_driver_id, (const void *file))                                                \
    X(herr_t, H5F_get_vfd_handle, (const void *file, hid_t access, void **handle))                 \
    X(int, H5I_dec_app_ref, (hid_t id))                                                            \
    X(int, H5I_dec_ref, (hid_t id))                                                                \
    X(int, H5I_inc_ref, (hid_t id, bool is_programs))                                              \
    X(void *, H5I_object, (hid_t id))                                                              \
    X(void *, H5I_object_verify, (hid_t id, H5I_type_t type))                                      \
    X(int, H5T_cmp, (const void *first, const void *second, bool allows_superset))                 \
    X(int, H5P__iterate_plist,                                                                     \
      (const void *list, bool has_defaults_too, int *index,                                        \
       int (*visit)(const struct hdf5_property *, void *), void *context))                         \
    X(htri_t, H5P_exist_plist, (const void *list, const char *name))                               \
    X(herr_t, H5P__get_size_plist, (const void *list, const char *name, size_t *size))             \
    X(herr_t, H5P_peek, (void *list, const char *name, void *value))                               \
    X(herr_t, H5T_lock, (void *type, bool is_immutable))                                           \
    X(herr_t, H5VL_native_get_file_struct, (void *object, H5I_type_t type, void **file))
#define DECLARE_PRIVATE(result, name, parameters) result(*name) parameters;
/* NOLINTEND(bugprone-macro-parentheses) */

static struct {
    PRIVATE_CALLS(DECLARE_PRIVATE)
} private_calls;

/* Ids and objects that last until libhdf5 shuts down. */
static struct session_ids {
    hid_t sec2, hidden_access, hidden_file;
    void *placeholders[H5I_NTYPES];
    unsigned long spare_number, n_numbers_taken;
    struct inspected_access {
        uint64_t digest; /* 0 until a list has been inspected */
        bool is_plain;
        struct file_settings settings;
    } usual_access, last_access;
} ids;

/* HDF5_USE_FILE_LOCKING, which libhdf5 reads once. */
static enum locking {
    LOCKING_BY_LIST,
    LOCKING_OFF,
    LOCKING_STRICT,
    LOCKING_BEST_EFFORT,
} locking;

static bool is_opening_late;

struct folder_search {
    ElfW(Addr) address;
    const char *found;
};

static const char *find_plugin_folders(const char *start, size_t size)
{
    const char *end = start + size;
    for (const char *at = start;
         (at = memmem(at, (size_t)(end - at), PLUGIN_FOLDER_END, strlen(PLUGIN_FOLDER_END)));
         at++) {
        const char *after = at + strlen(PLUGIN_FOLDER_END);
        const char *before = memrchr(start, '\0', (size_t)(at - start));
        after += after < end && *after == 's';
        if (before && after < end && *after == '\0' && before[1] == '/' &&
            !strchr(before + 1, '\n'))
            return before + 1;
    }
    return NULL;
}

/* No call tells the folders that were compiled in, so they are sought among the constants. */
static int search_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct folder_search *search = context;
    const ElfW(Phdr) *first = library->dlpi_phdr, *end = first + library->dlpi_phnum;
    bool is_ours = false;
    for (const ElfW(Phdr) *part = first; part < end; part++)
        is_ours |= part->p_type == PT_LOAD &&
                   search->address - library->dlpi_addr - part->p_vaddr < part->p_memsz;
    for (const ElfW(Phdr) *part = end; is_ours && !search->found && part-- > first;)
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            search->found = find_plugin_folders((const char *)(library->dlpi_addr + part->p_vaddr),
                                                part->p_filesz);
    return is_ours;
}

static bool has_plugin_folder(void *library, const char *wanted)
{
    __typeof__(H5PLsize) *count = dlsym(library, "H5PLsize");
    __typeof__(H5PLget) *get = dlsym(library, "H5PLget");
    unsigned n_folders = 0;
    count(&n_folders);
    for (unsigned i = 0; i < n_folders; i++) {
        char folder[PATH_MAX] = "";
        if (get(i, folder, sizeof folder - 1) > 0 && strcmp(folder, wanted) == 0)
            return true;
    }
    return false;
}

void restore_usual_plugin_folders(void *library, const void *address)
{
    const char *named = getenv(PLUGIN_PATH_VARIABLE);
    if (!named || strchr(named, ':'))
        return;
    struct folder_search search = {(ElfW(Addr))address, NULL};
    dl_iterate_phdr(search_library, &search);
    __typeof__(H5PLappend) *append = dlsym(library, "H5PLappend");
    char *folders = search.found ? strdup(search.found) : NULL;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        if (*folder && !has_plugin_folder(library, folder))
            append(folder);
    free(folders);
}

static enum locking locking_by_environment(void)
{
    const char *setting = getenv("HDF5_USE_FILE_LOCKING");
    if (!setting)
        return LOCKING_BY_LIST;
    if (!strcmp(setting, "FALSE") || !strcmp(setting, "0"))
        return LOCKING_OFF;
    if (!strcmp(setting, "TRUE") || !strcmp(setting, "1"))
        return LOCKING_STRICT;
    return strcmp(setting, "BEST_EFFORT") ? LOCKING_BY_LIST : LOCKING_BEST_EFFORT;
}

static void *id_object(hid_t id)
{
    return id > 0 ? private_calls.H5I_object(id) : NULL;
}

struct known_property {
    const hid_t *list;
    const char *name;
    size_t size; /* 0 for a struct, of which only the start is used */
};

static int stop_at_known(const struct hdf5_property *property, void *context)
{
    const struct known_property *known = context;
    return strcmp(property->name, known->name) == 0 && property->value &&
           (known->size ? property->size == known->size : property->size >= sizeof(void *));
}

/* get_handle only tells where the descriptor is, so it needs no open file. */
static bool has_descriptor_after_public_part(void)
{
    hid_t access = hdf5.H5Pcreate(*hdf5.file_access);
    hdf5.H5Pset_fapl_sec2(access);
    const H5FD_class_t *driver = id_object(hdf5.H5Pget_driver(access));
    H5FD_t file[2] = {0};
    void *handle = NULL;
    bool has = driver && driver->version == H5FD_CLASS_VERSION && !strcmp(driver->name, "sec2") &&
               driver->get_handle(file, access, &handle) >= 0 && handle == file + 1;
    id_close(access);
    return has;
}

/* Whether each property and struct that this file relies on is as in the tested releases. */
static bool internals_hold(void)
{
    const struct known_property properties[] = {
        {hdf5.usual_file_access, "close_degree", sizeof(H5F_close_degree_t)},
        {hdf5.usual_file_access, "evict_on_close_flag", sizeof(bool)},
        {hdf5.usual_file_access, "file_image_info", 0},
        {hdf5.usual_file_access, "ignore_disabled_file_locks", sizeof(bool)},
        {hdf5.usual_file_access, "libver_high_bound", sizeof(int)},
        {hdf5.usual_file_access, "libver_low_bound", sizeof(int)},
        {hdf5.usual_file_access, "page_buffer_size", sizeof(size_t)},
        {hdf5.usual_file_access, "use_file_locking", sizeof(bool)},
        {hdf5.usual_file_access, "use_mdc_logging", sizeof(bool)},
        {hdf5.usual_file_creation, "super_version", sizeof(unsigned)},
        {hdf5.usual_link_access, "max soft links", sizeof(size_t)},
        {hdf5.usual_dataset_access, "external file prefix", sizeof(char *)},
        {hdf5.usual_dataset_access, "rdcc_nbytes", sizeof(size_t)},
        {hdf5.usual_dataset_access, "rdcc_nslots", sizeof(size_t)},
        {hdf5.usual_dataset_access, "rdcc_w0", sizeof(double)},
        {hdf5.usual_dataset_access, "vds_prefix", sizeof(char *)},
        {hdf5.usual_transfer, "data_transform", sizeof(void *)},
        {hdf5.usual_transfer, "err_detect", sizeof(H5Z_EDC_t)},
        {hdf5.usual_transfer, "io_xfer_mode", sizeof(H5FD_mpio_xfer_t)},
        {hdf5.usual_transfer, "max_temp_buf", sizeof(size_t)},
        {hdf5.usual_transfer, "type_conv_cb", 0},
    };
    for (const struct known_property *each = properties; each < properties + LENGTH(properties);
         each++) {
        const void *list = id_object(*each->list);
        if (!list || private_calls.H5P__iterate_plist(list, true, &(int){0}, stop_at_known,
                                                      (void *)each) <= 0)
            return false;
    }
    return has_descriptor_after_public_part();
}

bool internals_bind(void *library)
{
    bool is_usable = false;
    for (const struct tested_series *row = tested; row < tested + LENGTH(tested); row++)
        is_usable |=
            hdf5.major == row->major && hdf5.minor == row->minor && hdf5.release >= row->first;
#define BIND_PRIVATE(result, name, parameters)                                                     \
    is_usable &= (private_calls.name = dlsym(library, #name)) != NULL;
    PRIVATE_CALLS(BIND_PRIVATE)
    locking = locking_by_environment();
    return is_usable && internals_hold();
}

void internals_forget(void)
{
    ids = (struct session_ids){0};
}

hid_t id_hide(hid_t id)
{
    if (id >= 0) {
        private_calls.H5I_inc_ref(id, false);
        private_calls.H5I_dec_app_ref(id);
    }
    return id;
}

void id_share_hidden(hid_t id)
{
    private_calls.H5I_inc_ref(id, false);
}

void id_close_hidden(hid_t id)
{
    if (id_object(id))
        private_calls.H5I_dec_ref(id);
}

void id_close(hid_t id)
{
    if (id_object(id))
        private_calls.H5I_dec_app_ref(id);
}

bool id_is(hid_t id, H5I_type_t type)
{
    return private_calls.H5I_object_verify(id, type);
}

bool types_are_equal(hid_t first, hid_t second)
{
    return private_calls.H5T_cmp(private_calls.H5I_object(first), private_calls.H5I_object(second),
                                 false) == 0;
}

hid_t type_seal(hid_t type)
{
    if (type >= 0)
        private_calls.H5T_lock(private_calls.H5I_object(type), false);
    return type;
}

#define MOST_PROPERTY_BYTES 256

/* Copies the start of a property's value. False if the list has no such property. */
static bool peek(hid_t id, const char *name, void *value, size_t size)
{
    void *list = private_calls.H5I_object(id);
    size_t whole = 0;
    _Alignas(max_align_t) char room[MOST_PROPERTY_BYTES];
    if (!list || private_calls.H5P_exist_plist(list, name) <= 0 ||
        private_calls.H5P__get_size_plist(list, name, &whole) < 0 || whole < size ||
        whole > sizeof room || private_calls.H5P_peek(list, name, room) < 0)
        return false;
    memcpy(value, room, size);
    return true;
}

/* PEEK is faster than the public getters, some of which fail for a property that is not set. */
#define PEEK(list, name, variable) peek(list, name, &(variable), sizeof(variable))
#define HAS_VALUE(list, name, type, wanted)                                                        \
    ({                                                                                             \
        type peeked;                                                                               \
        PEEK(list, name, peeked) && peeked == (wanted);                                            \
    })

static hid_t sec2_driver(void)
{
    if (!ids.sec2) {
        hid_t access = id_hide(hdf5.H5Pcreate(*hdf5.file_access));
        hdf5.H5Pset_fapl_sec2(access);
        ids.sec2 = hdf5.H5Pget_driver(access);
    }
    return ids.sec2;
}

/* From 2.0, the default is a number that stands for libhdf5's choice. */
static bool has_no_page_buffer(hid_t access)
{
    size_t size;
    return PEEK(access, "page_buffer_size", size) &&
           (size == 0 || HAS_VALUE(*hdf5.usual_file_access, "page_buffer_size", size_t, size));
}

static bool inspect_file_access(hid_t access, struct file_settings *settings)
{
    *settings = (struct file_settings){0};
    int high_bound;
    if (!PEEK(access, "close_degree", settings->degree) ||
        !PEEK(access, "use_file_locking", settings->locks) ||
        !PEEK(access, "ignore_disabled_file_locks", settings->ignores_missing_locks) ||
        !PEEK(access, "libver_high_bound", high_bound))
        return false;
    if (locking != LOCKING_BY_LIST)
        settings->locks = locking != LOCKING_OFF;
    if (locking == LOCKING_STRICT || locking == LOCKING_BEST_EFFORT)
        settings->ignores_missing_locks = locking == LOCKING_BEST_EFFORT;
    if (settings->degree == H5F_CLOSE_DEFAULT)
        settings->degree = H5F_CLOSE_WEAK;
    return hdf5.H5Pget_driver(access) == sec2_driver() &&
           HAS_VALUE(*hdf5.usual_file_access, "libver_high_bound", int, high_bound) &&
           has_no_page_buffer(access) && HAS_VALUE(access, "file_image_info", void *, NULL) &&
           HAS_VALUE(access, "evict_on_close_flag", bool, false) &&
           HAS_VALUE(access, "use_mdc_logging", bool, false);
}

static int add_to_digest(const struct hdf5_property *property, void *digest)
{
    uint64_t parts[] = {*(uint64_t *)digest, hash_bytes(property->name, strlen(property->name)),
                        hash_bytes(property->value, property->size)};
    *(uint64_t *)digest = hash_bytes(parts, sizeof parts) | 1;
    return H5_ITER_CONT;
}

/* Remembers the last list's hash: h5py makes an equal list for each open, and a copy is slow. */
bool file_access_is_plain(hid_t access, struct file_settings *settings)
{
    bool is_usual = access == *hdf5.usual_file_access;
    struct inspected_access *known = is_usual ? &ids.usual_access : &ids.last_access;
    uint64_t digest = 1;
    if (!is_usual && private_calls.H5P__iterate_plist(private_calls.H5I_object(access), false,
                                                      &(int){0}, add_to_digest, &digest) < 0)
        return false;
    if (known->digest != digest) {
        id_close_hidden(known->settings.access);
        known->digest = digest;
        known->is_plain = inspect_file_access(access, &known->settings);
        if (known->is_plain)
            known->settings.access = id_hide(hdf5.H5Pcopy(access));
    }
    *settings = known->settings;
    return known->is_plain && settings->access > 0;
}

bool link_access_is_plain(hid_t access)
{
    return access == H5P_DEFAULT || access == *hdf5.usual_link_access ||
           access == *hdf5.usual_dataset_access || access == *hdf5.usual_group_access ||
           access == *hdf5.usual_attribute_access ||
           HAS_VALUE(access, "max soft links", size_t, USUAL_SOFT_LINKS);
}

bool dataset_access_is_plain(hid_t access)
{
    return HAS_VALUE(access, "external file prefix", void *, NULL) &&
           HAS_VALUE(access, "vds_prefix", void *, NULL);
}

bool transfer_is_plain(hid_t transfer)
{
    size_t conversion_bytes;
    return transfer == *hdf5.usual_transfer ||
           (HAS_VALUE(transfer, "data_transform", void *, NULL) &&
            HAS_VALUE(transfer, "type_conv_cb", void *, NULL) &&
            HAS_VALUE(transfer, "err_detect", H5Z_EDC_t, H5Z_ENABLE_EDC) &&
            HAS_VALUE(transfer, "io_xfer_mode", H5FD_mpio_xfer_t, H5FD_MPIO_INDEPENDENT) &&
            PEEK(transfer, "max_temp_buf", conversion_bytes) &&
            conversion_bytes >= USUAL_CONVERSION_BYTES);
}

struct chunk_cache_settings chunk_cache_of(hid_t dataset_access, hid_t file_access)
{
    struct chunk_cache_settings own = {H5D_CHUNK_CACHE_NSLOTS_DEFAULT,
                                       H5D_CHUNK_CACHE_NBYTES_DEFAULT, H5D_CHUNK_CACHE_W0_DEFAULT};
    PEEK(dataset_access, "rdcc_nslots", own.n_slots);
    PEEK(dataset_access, "rdcc_nbytes", own.bytes);
    PEEK(dataset_access, "rdcc_w0", own.preemption);
    struct chunk_cache_settings cache = {0};
    hdf5.H5Pget_cache(file_access, NULL, &cache.n_slots, &cache.bytes, &cache.preemption);
    if (own.n_slots != H5D_CHUNK_CACHE_NSLOTS_DEFAULT)
        cache.n_slots = own.n_slots;
    if (own.bytes != H5D_CHUNK_CACHE_NBYTES_DEFAULT)
        cache.bytes = own.bytes;
    if (own.preemption >= 0)
        cache.preemption = own.preemption;
    if (cache.n_slots == 0 || cache.bytes == 0)
        cache.n_slots = cache.bytes = 0;
    return cache;
}

void set_superblock_version(hid_t file_creation, unsigned version)
{
    hdf5.H5Pset(file_creation, "super_version", &version);
}

void raise_lowest_format(hid_t file_access, unsigned superblock_version)
{
    int low;
    if (!PEEK(file_access, "libver_low_bound", low))
        return;
    if (hdf5.major == 1 && superblock_version >= 2)
        low = MAX(low, superblock_version == 2 ? H5F_LIBVER_V18 : H5F_LIBVER_V110);
    hdf5.H5Pset(file_access, "libver_low_bound", &low);
}

static hid_t hidden_access(void)
{
    if (!ids.hidden_access) {
        ids.hidden_access = id_hide(hdf5.H5Pcreate(*hdf5.file_access));
        hid_t native = hdf5.H5VLget_connector_id_by_value(H5_VOL_NATIVE);
        hdf5.H5Pset_vol(ids.hidden_access, native, NULL);
        hdf5.H5Pset_fapl_core(ids.hidden_access, HIDDEN_INCREMENT, false);
        id_close(native);
    }
    return ids.hidden_access;
}

/* Tools print file numbers, so the first files get those that libhdf5 would have given them. */
unsigned long file_number_take(void)
{
    if (++ids.n_numbers_taken > FILES_WITH_OWN_NUMBERS)
        return ULONG_MAX / 2 + ids.n_numbers_taken;
    unsigned long number = ids.spare_number;
    ids.spare_number = 0;
    H5FD_t *file = number ? NULL
                          : hdf5.H5FDopen(HIDDEN_NAME, H5F_ACC_RDWR | H5F_ACC_CREAT,
                                          hidden_access(), HADDR_UNDEF);
    if (file) {
        number = file->fileno;
        hdf5.H5FDclose(file);
    }
    return number;
}

static void *keep_as_placeholder(hid_t id)
{
    void *object = id < 0 ? NULL : hdf5.H5VLobject(id);
    id_hide(id);
    return object;
}

static unsigned long number_of(void *file)
{
    unsigned long number = 0;
    H5VL_file_get_args_t get = {H5VL_FILE_GET_FILENO, .args.get_fileno.fileno = &number};
    hdf5.native->file_cls.get(file, &get, *hdf5.usual_transfer, NULL);
    return number;
}

bool placeholders_make(void)
{
    void **made = ids.placeholders;
    if (!made[H5I_FILE]) {
        struct quiet quiet = quiet_begin();
        hid_t file = hdf5.H5Fcreate(HIDDEN_NAME, H5F_ACC_TRUNC, H5P_DEFAULT, hidden_access());
        hid_t scalar = hdf5.H5Screate(H5S_SCALAR), type = *hdf5.uint8_type;
        made[H5I_GROUP] = keep_as_placeholder(hdf5.H5Gopen2(file, "/", H5P_DEFAULT));
        made[H5I_DATASET] =
            keep_as_placeholder(hdf5.H5Dcreate_anon(file, type, scalar, H5P_DEFAULT, H5P_DEFAULT));
        made[H5I_ATTR] =
            keep_as_placeholder(hdf5.H5Acreate2(file, "a", type, scalar, H5P_DEFAULT, H5P_DEFAULT));
        made[H5I_FILE] = keep_as_placeholder(ids.hidden_file = file);
        ids.spare_number = made[H5I_FILE] ? number_of(made[H5I_FILE]) : 0;
        id_close(scalar);
        quiet_end(quiet);
    }
    return made[H5I_FILE] && made[H5I_GROUP] && made[H5I_DATASET] && made[H5I_ATTR];
}

void *placeholder(H5I_type_t type)
{
    return ids.placeholders[type];
}

struct type_placeholder type_placeholder_make(hid_t type)
{
    struct quiet quiet = quiet_begin();
    struct type_placeholder made = {hdf5.H5Tcopy(type), NULL};
    if (hdf5.H5Tcommit_anon(ids.hidden_file, made.id, H5P_DEFAULT, H5P_DEFAULT) >= 0)
        made.object = hdf5.H5VLobject(made.id);
    /* With a second reference, H5close leaves it for the close of the type that it stands for. */
    if (id_hide(made.id) >= 0)
        id_share_hidden(made.id);
    quiet_end(quiet);
    return made;
}

void type_placeholder_free(struct type_placeholder placeholder)
{
    id_close_hidden(placeholder.id);
    id_close_hidden(placeholder.id);
}

/* In the sec2 driver's struct, the descriptor comes right after the public H5FD_t. */
static H5FD_t *driver_file_of(const void *file)
{
    void *handle = NULL;
    private_calls.H5F_get_vfd_handle(file, *hdf5.usual_file_access, &handle);
    return (H5FD_t *)handle - 1;
}

void *native_file_of(void *object, H5I_type_t type)
{
    void *file = NULL;
    return private_calls.H5VL_native_get_file_struct(object, type, &file) < 0 ? NULL : file;
}

int native_descriptor(void *object, H5I_type_t type)
{
    void *file = native_file_of(object, type);
    int fd = -1;
    if (file && private_calls.H5F_get_driver_id(file) == sec2_driver())
        memcpy(&fd, driver_file_of(file) + 1, sizeof fd);
    return fd;
}

bool native_has_bytes(void *dataset, uint64_t address, uint64_t size)
{
    const H5FD_t *file = driver_file_of(native_file_of(dataset, H5I_DATASET));
    haddr_t end = file->cls->get_eoa(file, H5FD_MEM_DRAW);
    return file->base_addr == 0 && address < end && size <= end - address;
}

/* H5VLfile_open works only within H5Fopen, so call H5Fopen and throw its id away. */
void *native_open_late(const char *name, hid_t access, unsigned long number)
{
    struct quiet quiet = quiet_begin();
    is_opening_late = true;
    hid_t id = hdf5.H5Fopen(name, H5F_ACC_RDONLY, access);
    void *file = id < 0 ? NULL : hdf5.H5VLobject(id);
    id_close(id);
    is_opening_late = false;
    quiet_end(quiet);
    if (file)
        driver_file_of(file)->fileno = number;
    return file;
}

bool native_is_opening_late(void)
{
    return is_opening_late;
}

H5O_token_t token_of(uint64_t address)
{
    H5O_token_t token = {{0}};
    address = htole64(address);
    memcpy(&token, &address, sizeof address);
    return token;
}

uint64_t address_of(const H5O_token_t *token)
{
    uint64_t address;
    memcpy(&address, token, sizeof address);
    return le64toh(address);
}
