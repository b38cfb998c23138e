#include "client/vol/answers/callback_answers.h"
#include "client/vol/answers/properties.h"
#include "client/vol/state/handover.h"
#include "client/vol/state/native_files.h"
#include "proto/model/status.h"

/* After so many unknown files in a row, only one in so many is worth the wait for a reply. */
#define UNKNOWN_STREAK 4
#define PROBE_INTERVAL 64
#define NAMES_LEARNT_WITH_ROOT 16
#define HEAP_ID_BYTES 12

static unsigned n_unknown_in_a_row;

static verdict recall_file(h5c_client *client, const h5c_file *pin, const struct profile **profile)
{
    bool is_met_again = n_unknown_in_a_row > 0 && service_has_asked(pin);
    bool is_hopeful = is_met_again || n_unknown_in_a_row < UNKNOWN_STREAK ||
                      n_unknown_in_a_row % PROBE_INTERVAL == 0;
    if (is_met_again)
        service_end_burst();
    int rc = tools_recall_profile(client, pin, "", ASPECT_FILE,
                                  is_hopeful ? REACH_DAEMON : REACH_AT_HAND, profile);
    if (rc == STATUS_UNKNOWN) {
        n_unknown_in_a_row++;
        service_learn(pin, &(const char *){""}, 1, true);
    } else if (rc == H5C_OK) {
        n_unknown_in_a_row = 0;
    }
    return rc == H5C_OK && (*profile)->is_empty ? NATIVE_FOR_OBJECT
                                                : service_judge(rc, NATIVE_FOR_OBJECT);
}

static verdict pin_if_known(h5c_client *client, const char *name, bool locks, h5c_file **pin,
                            const struct profile **profile)
{
    int rc = tools_pin(client, name, locks ? H5C_LOCK : 0, pin);
    if (rc)
        return service_judge(rc, NATIVE_FOR_OBJECT);
    uint64_t identity[2];
    h5c_file_identity(*pin, identity);
    if (cached_file_find(identity) || native_file_is_open(*pin, cached_dataset_count()))
        return NATIVE_FOR_SECOND_OPEN;
    return recall_file(client, *pin, profile);
}

/* It leaves a pin, if it has made one and the native connector must open the file after all. */
static verdict open_cached(const char *name, hid_t access, h5c_file **pin,
                           struct cached_file **file)
{
    struct file_settings settings;
    h5c_client *client = service_client();
    if (!client || !file_access_is_plain(access, &settings))
        return NATIVE_FOR_ACCESS;
    /* For a file that is likely to go native, a lock would be wasted, and on a server is slow. */
    bool locks = settings.locks && n_unknown_in_a_row < UNKNOWN_STREAK;
    const struct profile *profile = NULL;
    verdict why = pin_if_known(client, name, locks, pin, &profile);
    if (!why && locks != settings.locks) {
        tools_release_profile(profile);
        profile = NULL;
        h5c_close(*pin);
        why = pin_if_known(client, name, settings.locks, pin, &profile);
    }
    unsigned long number = why ? 0 : file_number_take();
    hid_t copy = !number || access == *hdf5.usual_file_access ? 0 : hdf5.H5Pcopy(access);
    if (!number || copy < 0 || *tools_pin_path(*pin) != '/' || !stand_ins_make() ||
        !(*file = cached_file_new(client, name, *pin, profile))) {
        id_close(copy);
        tools_release_profile(profile);
        return why ? why : NATIVE_FOR_CALL;
    }
    (*file)->number = number;
    (*file)->access = copy;
    (*file)->settings = settings;
    return ANSWERED;
}

void *file_open_or_create(const char *name, unsigned flags, hid_t creation, hid_t access)
{
    hid_t transfer = *hdf5.usual_transfer;
    if (native_is_opening_late())
        return hdf5.native->file_cls.open(name, flags, access, transfer, NULL);
    service_count(COUNT_CONNECTOR_FILES);
    h5c_file *pin = NULL;
    struct cached_file *cached = NULL;
    verdict why = creation || flags & H5F_ACC_RDWR ? NATIVE_FOR_WRITING
                  : flags != H5F_ACC_RDONLY        ? NATIVE_FOR_ACCESS
                                                   : open_cached(name, access, &pin, &cached);
    if (cached)
        return object_handle(cached->root);
    service_count(why);
    hand_over_path(name, why == NATIVE_FOR_WRITING ? why : NATIVE_FOR_SECOND_OPEN);
    void *file = creation
                     ? hdf5.native->file_cls.create(name, flags, creation, access, transfer, NULL)
                     : hdf5.native->file_cls.open(name, flags, access, transfer, NULL);
    bool is_new = false;
    struct native_file *native = file ? native_file_note(file, H5I_FILE, &is_new) : NULL;
    if (is_new && pin && why == NATIVE_FOR_UNKNOWN) {
        native_file_match(native, pin);
        native->n_names_covered = NAMES_LEARNT_WITH_ROOT;
    }
    h5c_close(pin);
    return file;
}

void *note_native_object(void *object, H5I_type_t type)
{
    bool is_new = false;
    struct native_file *file = object ? native_file_note(object, type, &is_new) : NULL;
    if (is_new) { /* behind an external link */
        uint64_t identity[2] = {file->identity[0], file->identity[1]};
        hand_over_identity(identity, NATIVE_FOR_SECOND_OPEN);
    } else if (file && file->path) {
        native_file_learn(file, object, type);
    }
    return object;
}

struct id_search {
    const struct cached_file *file;
    hid_t *ids;
    size_t n_found, most;
};

/* libhdf5 has just asked for the id's object. */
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
                 {H5F_OBJ_ATTR, H5I_ATTR}};
    size_t n_kinds = LIST_EMPTY(&search.file->objects) ? 1 : LENGTH(kinds);
    for (size_t i = 0; i < n_kinds && (search.most == 0 || search.n_found < search.most); i++) {
        cached_object_take_shown();
        if (wanted & kinds[i].flag)
            hdf5.H5Iiterate(kinds[i].type, note_id, &search);
    }
    return search.n_found;
}

verdict file_get(struct cached_object *self, H5VL_file_get_args_t *args)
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

verdict file_optional(struct cached_object *self, H5VL_optional_args_t *args)
{
    H5VL_native_file_optional_args_t *optional = args->args;
    if (args->op_type == H5VL_NATIVE_FILE_GET_SIZE)
        *optional->get_size.size = self->file->profile->file.size;
    else if (args->op_type != H5VL_NATIVE_FILE_POST_OPEN)
        return NATIVE_FOR_CALL;
    return ANSWERED;
}

verdict file_close(const struct cached_object *self)
{
    const struct cached_file *file = self->file;
    bool is_simple = file->settings.degree == H5F_CLOSE_WEAK || LIST_EMPTY(&file->objects);
    return is_simple ? ANSWERED : NATIVE_FOR_CALL;
}
