#include <limits.h>

#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/properties.h"
#include "client/vol/state/native_report.h"

/* After UNKNOWN_STREAK unknown files in a row, only one open in PROBE_INTERVAL asks the daemon. */
#define UNKNOWN_STREAK 16
#define PROBE_INTERVAL 32
#define NAMES_LEARNT_WITH_ROOT 16
#define HEAP_ID_BYTES 12

static unsigned n_unknown_in_a_row;

static bool locate(const char *name, char located[PATH_MAX])
{
    if (*name == '/')
        return memccpy(located, name, '\0', PATH_MAX);
    if (!getcwd(located, PATH_MAX - 1))
        return false;
    char *end = located[1] ? stpcpy(strchr(located, '\0'), "/") : located + 1;
    return memccpy(end, name, '\0', (size_t)(located + PATH_MAX - end));
}

static bool may_be_known(const char *name)
{
    char located[PATH_MAX];
    bool is_met_again =
        n_unknown_in_a_row > 0 && locate(name, located) && service_has_asked(located);
    return is_met_again || n_unknown_in_a_row < UNKNOWN_STREAK ||
           n_unknown_in_a_row % PROBE_INTERVAL == 0;
}

static fallback pin_if_known(h5c_client *client, const char *name, bool locks, h5c_file **pin)
{
    bool is_in_doubt;
    int rc = tools_hold(client, name, locks ? HOLD_LOCK : 0, pin, &is_in_doubt);
    if (rc)
        return service_fallback(rc, NATIVE_FOR_OBJECT);
    if (!tools_held_state(*pin).is_alone)
        return NATIVE_FOR_SECOND_OPEN;
    return service_fallback(tools_look_up(client, *pin, NULL, ASK_CACHED_ONLY, NULL),
                            NATIVE_FOR_OBJECT);
}

/* If the daemon does not know the file, `unknown` may get a pin on it. */
static fallback open_cached(const char *name, hid_t access, struct cached_file **file,
                            h5c_file **unknown)
{
    struct file_settings settings;
    h5c_client *client = service_client();
    if (!client || !file_access_is_plain(access, &settings))
        return client ? NATIVE_FOR_ACCESS : NATIVE_FOR_NO_DAEMON;
    if (!may_be_known(name))
        return NATIVE_FOR_UNKNOWN;
    h5c_file *pin = NULL;
    fallback why = pin_if_known(client, name, settings.locks, &pin);
    if (why == NATIVE_FOR_UNKNOWN) {
        *unknown = pin;
        return why;
    }
    unsigned long number = why ? 0 : file_number_take();
    if (!number || !placeholders_make() || !(*file = cached_file_new(client, name, pin))) {
        tools_release(pin, true);
        return why ? why : NATIVE_FOR_CALL;
    }
    (*file)->number = number;
    (*file)->settings = settings;
    id_share_hidden(settings.access);
    return ANSWERED;
}

/* Asks for the file's intent, as libhdf5 may share it with an earlier open for writing. */
static bool is_only_read(void *file)
{
    unsigned flags = H5F_ACC_RDWR;
    H5VL_file_get_args_t get = {H5VL_FILE_GET_INTENT, .args.get_intent.flags = &flags};
    hdf5.native->file_cls.get(file, &get, *hdf5.usual_transfer, NULL);
    return flags == H5F_ACC_RDONLY;
}

/* libhdf5 borrows the pin's descriptor, if there is one, so that the file is opened only once. */
static void *open_natively(const char *name, unsigned flags, hid_t access, h5c_file *pin)
{
    bool is_lent = pin && tools_lend(pin, NULL) == H5C_OK;
    if (!is_lent)
        tools_release(pin, true);
    void *file = hdf5.native->file_cls.open(name, flags, access, *hdf5.usual_transfer, NULL);
    if (is_lent) {
        tools_lend(NULL, NULL);
        tools_release(pin, false);
    }
    return file;
}

void *file_open_or_create(const char *name, unsigned flags, hid_t creation, hid_t access)
{
    hid_t transfer = *hdf5.usual_transfer;
    if (native_is_opening_late())
        return hdf5.native->file_cls.open(name, flags, access, transfer, NULL);
    struct cached_file *cached = NULL;
    h5c_file *unknown = NULL;
    fallback why = creation || flags & H5F_ACC_RDWR ? NATIVE_FOR_WRITING
                   : flags != H5F_ACC_RDONLY        ? NATIVE_FOR_ACCESS
                                                    : open_cached(name, access, &cached, &unknown);
    if (cached) {
        report_open(name, ANSWERED, NULL, false);
        n_unknown_in_a_row = 0;
        return object_handle(cached->root);
    }
    void *file = creation
                     ? hdf5.native->file_cls.create(name, flags, creation, access, transfer, NULL)
                     : open_natively(name, flags, access, unknown);
    report_open(name, why, file, false);
    n_unknown_in_a_row += why == NATIVE_FOR_UNKNOWN;
    char located[PATH_MAX];
    struct native_file *native =
        file && why == NATIVE_FOR_UNKNOWN && is_only_read(file) && locate(name, located)
            ? native_file_note(file, located)
            : NULL;
    if (native) {
        service_learn(located, native->fd, &(const char *){""}, 1, true);
        native->n_names_covered = NAMES_LEARNT_WITH_ROOT;
    }
    return file;
}

/* The program opens no file that an external link leads to, so it is first met here. */
static struct native_file *note_linked_file(void *file)
{
    char name[PATH_MAX], located[PATH_MAX];
    return file && is_only_read(file) && native_file_name(file, H5I_FILE, name) &&
                   locate(name, located)
               ? native_file_note(file, located)
               : NULL;
}

void *note_native_object(void *object, H5I_type_t type, void *start, H5I_type_t start_type)
{
    struct native_file *file = object ? native_file_to_help(object, type) : NULL;
    if (object && !file && native_file_to_help(start, start_type))
        file = note_linked_file(native_file_of(object, type));
    if (file)
        native_file_learn(file, object, type);
    return object;
}

struct id_search {
    const struct cached_file *file;
    hid_t *ids;
    size_t n_found, most;
};

/* H5Iiterate has just unwrapped this id's object, which cached_object_take_shown returns. */
static herr_t note_id(hid_t id, void *context)
{
    struct id_search *search = context;
    const struct cached_object *object = cached_object_take_shown();
    if (!object || object->file != search->file)
        return H5_ITER_CONT;
    if (search->most > 0)
        search->ids[search->n_found] = id;
    return ++search->n_found == search->most ? H5_ITER_STOP : H5_ITER_CONT;
}

static size_t find_ids(struct id_search search, unsigned wanted)
{
    static const struct {
        unsigned flag;
        H5I_type_t type;
    } kinds[] = {{H5F_OBJ_FILE, H5I_FILE},
                 {H5F_OBJ_DATASET, H5I_DATASET},
                 {H5F_OBJ_GROUP, H5I_GROUP},
                 {H5F_OBJ_DATATYPE, H5I_DATATYPE},
                 {H5F_OBJ_ATTR, H5I_ATTR}};
    unsigned open_types = 1U << H5I_FILE;
    const struct cached_object *object;
    LIST_FOREACH (object, &search.file->objects, in_file)
        open_types |= 1U << object->type;
    for (size_t i = 0; i < LENGTH(kinds) && (search.most == 0 || search.n_found < search.most);
         i++) {
        cached_object_take_shown();
        if (wanted & kinds[i].flag && open_types >> kinds[i].type & 1)
            hdf5.H5Iiterate(kinds[i].type, note_id, &search);
    }
    return search.n_found;
}

fallback file_get(struct cached_object *self, H5VL_file_get_args_t *args)
{
    const struct cached_file *file = self->file;
    __typeof__(args->args) *get = &args->args;
    switch (args->op_type) {
    case H5VL_FILE_GET_CONT_INFO:
        if (get->get_cont_info.info->version != H5VL_CONTAINER_INFO_VERSION)
            return NATIVE_FOR_CALL;
        *get->get_cont_info.info = (H5VL_file_cont_info_t){H5VL_CONTAINER_INFO_VERSION, 0,
                                                           sizeof(uint64_t), HEAP_ID_BYTES};
        return ANSWERED;
    case H5VL_FILE_GET_FAPL:
        return file_access_list(file, &get->get_fapl.fapl_id);
    case H5VL_FILE_GET_FCPL:
        return file_creation_list(file, &get->get_fcpl.fcpl_id);
    case H5VL_FILE_GET_FILENO:
        *get->get_fileno.fileno = file->number;
        return ANSWERED;
    case H5VL_FILE_GET_INTENT:
        *get->get_intent.flags = H5F_ACC_RDONLY;
        return ANSWERED;
    case H5VL_FILE_GET_NAME:
        give_name(file->name, get->get_name.buf, get->get_name.buf_size,
                  get->get_name.file_name_len);
        return ANSWERED;
    case H5VL_FILE_GET_OBJ_COUNT:
        *get->get_obj_count.count =
            find_ids((struct id_search){.file = file}, get->get_obj_count.types);
        return ANSWERED;
    case H5VL_FILE_GET_OBJ_IDS:
        *get->get_obj_ids.count = find_ids(
            (struct id_search){file, get->get_obj_ids.oid_list, 0, get->get_obj_ids.max_objs},
            get->get_obj_ids.types);
        return ANSWERED;
    default:
        return NATIVE_FOR_CALL;
    }
}

fallback file_optional(struct cached_object *self, H5VL_optional_args_t *args)
{
    if (args->op_type != H5VL_NATIVE_FILE_GET_SIZE)
        return args->op_type == H5VL_NATIVE_FILE_POST_OPEN ? ANSWERED : NATIVE_FOR_CALL;
    H5VL_native_file_optional_args_t *optional = args->args;
    SCOPED_DETAILS *details = NULL;
    fallback why = details_at(self->file, "", ASPECT_FILE, &details);
    if (!why)
        *optional->get_size.size = details->file.size;
    return why;
}

fallback file_close(const struct cached_object *self)
{
    const struct cached_file *file = self->file;
    bool is_simple = file->settings.degree == H5F_CLOSE_WEAK || LIST_EMPTY(&file->objects);
    return is_simple ? ANSWERED : NATIVE_FOR_CALL;
}
