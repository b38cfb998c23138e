#include "server/worker/files/named_object.h"

#include <string.h>

#include "proto/model/address_name.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define MAX_SOFT_LINKS 16 /* as in libhdf5 */
#define HEADER_SIGNATURE "OHDR"

static hid_t refuse_to_follow(const char *name, hid_t group, const void *link, size_t size,
                              hid_t access, hid_t transfer)
{
    (void)name, (void)group, (void)link, (void)size, (void)access, (void)transfer;
    return H5I_INVALID_HID;
}

static ssize_t copy_link(const char *name, const void *link, size_t size, void *copy, size_t room)
{
    (void)name;
    if (copy && size > 0)
        memcpy(copy, link, MIN(size, room));
    return (ssize_t)size;
}

/* Replaces libhdf5's class of external links, so that no call can go looking for another file. */
bool named_objects_init(void)
{
    static const H5L_class_t external_links = {.version = H5L_LINK_CLASS_T_VERS,
                                               .id = H5L_TYPE_EXTERNAL,
                                               .comment = "external",
                                               .trav_func = refuse_to_follow,
                                               .query_func = copy_link};
    return H5Lregister(&external_links) >= 0;
}

int link_load(hid_t group, const char *name, const H5L_info_t *link, msgpack_zone *zone,
              h5c_entry *entry, struct bytes *raw_value)
{
    *entry = (h5c_entry){name, H5C_HARD_LINK, "", ""};
    if (link->type != H5L_TYPE_SOFT && link->type != H5L_TYPE_EXTERNAL) {
        entry->link = link->type == H5L_TYPE_HARD ? H5C_HARD_LINK : H5C_USER_LINK;
        return H5C_OK;
    }
    size_t size = link->u.val_size;
    char *value = zone_allocate(zone, size + 1, 1);
    entry->link = link->type == H5L_TYPE_SOFT ? H5C_SOFT_LINK : H5C_EXTERNAL_LINK;
    entry->target = value;
    *raw_value = (struct bytes){value, size};
    if (H5Lget_val(group, name, value, size, H5P_DEFAULT) < 0 ||
        (entry->link == H5C_EXTERNAL_LINK &&
         H5Lunpack_elink_val(value, size, NULL, &entry->target_file, &entry->target) < 0))
        return failure_in_hdf5();
    return H5C_OK;
}

static int move_to(struct named_object *object, hid_t from, const char *name)
{
    hid_t next;
    IGNORING_LEAKS(next = H5Oopen(from, name, H5P_DEFAULT));
    if (next < 0)
        return failure_in_hdf5();
    named_object_close(object);
    object->id = next;
    return H5C_OK;
}

/* Opens the object as libhdf5 follows a reference, which also refuses a deleted object. */
static int open_by_address(const struct hdf5_file *file, const struct address_name *name,
                           hid_t access, hid_t *id)
{
    *id = H5I_INVALID_HID;
    if (name->version != address_version(&file->stamp))
        return failure(H5C_ERR_NO_DATASET, "the reference was read from another file, or before "
                                           "this one changed; read it again");
    hobj_ref_t reference = name->address;
    if (name->address > 0 && name->address < file->disk.size) {
        *id = H5Rdereference2(file->id, access, H5R_OBJECT, &reference);
        int rc = *id < 0 ? failure_unless_corrupt() : H5C_OK;
        if (rc || *id >= 0)
            return rc;
    }
    return failure(H5C_ERR_NO_DATASET, "the reference points to no object that libhdf5 can open");
}

hid_t named_dataset_open(const struct hdf5_file *file, const char *name, hid_t access)
{
    struct address_name parsed;
    if (!address_name_parse(name, &parsed))
        return H5Dopen2(file->id, name, access);
    hid_t start;
    if (open_by_address(file, &parsed, *parsed.below ? H5P_DEFAULT : access, &start))
        return H5I_INVALID_HID;
    if (!*parsed.below && H5Iget_type(start) == H5I_DATASET)
        return start;
    hid_t id = *parsed.below ? H5Dopen2(start, parsed.below, access) : H5I_INVALID_HID;
    H5Oclose(start);
    return id;
}

int link_find(const struct named_object *group, const char *name, msgpack_zone *zone,
              h5c_entry *entry)
{
    if (H5Iget_type(group->id) != H5I_GROUP)
        return failure(H5C_ERR_NO_DATASET, "its path leads through something that is not a group");
    htri_t exists = H5Lexists(group->id, name, H5P_DEFAULT);
    if (exists == 0)
        return failure(H5C_ERR_NO_DATASET, "nothing in the file has that name");
    H5L_info_t link;
    if (exists < 0 || H5Lget_info(group->id, name, &link, H5P_DEFAULT) < 0)
        return failure_in_hdf5();
    return link_load(group->id, name, &link, zone, entry, &(struct bytes){0});
}

static char *join(msgpack_zone *zone, const char *head, const char *tail)
{
    char *path = zone_allocate(zone, strlen(head) + strlen(tail) + sizeof "/", 1);
    stpcpy(stpcpy(stpcpy(path, head), *tail ? "/" : ""), tail);
    return path;
}

/* Goes from `object` link by link, as libhdf5 does not say where a path failed or what was left. */
static int follow_path(const struct hdf5_file *file, const char *path, msgpack_zone *zone,
                       struct named_object *object)
{
    char *rest = zone_text(zone, path);
    int rc = H5C_OK;
    for (int n_soft_links = 0; !rc && rest;) {
        const char *part = strsep(&rest, "/");
        if (!*part || strcmp(part, ".") == 0)
            continue;
        h5c_entry link = {0};
        if ((rc = link_find(object, part, zone, &link)))
            break;
        if (link.link == H5C_HARD_LINK) {
            rc = move_to(object, object->id, part);
            continue;
        }
        if (link.link == H5C_USER_LINK)
            return failure(H5C_ERR_UNSUPPORTED, "its path has the user-defined link %s", part);
        rest = join(zone, link.target, rest ? rest : "");
        if (link.link == H5C_EXTERNAL_LINK) {
            object->other_file = link.target_file;
            object->other_name = rest;
            break;
        }
        if (++n_soft_links > MAX_SOFT_LINKS)
            return failure(H5C_ERR_NO_DATASET,
                           "its path has too many soft links, or a loop of them");
        if (*rest == '/')
            rc = move_to(object, file->id, "/");
    }
    return rc;
}

static int open_by_path(const struct hdf5_file *file, const char *path, msgpack_zone *zone,
                        struct named_object *object)
{
    int rc = move_to(object, file->id, *path ? path : "/");
    if (rc != H5C_ERR_CORRUPT)
        return rc;
    failure_reset();
    rc = move_to(object, file->id, "/");
    return rc ? rc : follow_path(file, path, zone, object);
}

int named_object_open(const struct hdf5_file *file, const char *name, msgpack_zone *zone,
                      struct named_object *object)
{
    *object = (struct named_object){.kind = KIND_ELSEWHERE, .id = H5I_INVALID_HID};
    struct address_name parsed;
    int rc;
    if (!address_name_parse(name, &parsed))
        rc = open_by_path(file, name, zone, object);
    else if (!(rc = open_by_address(file, &parsed, H5P_DEFAULT, &object->id)))
        rc = follow_path(file, parsed.below, zone, object);
    if (rc || object->other_file)
        return rc;
    H5I_type_t kind = H5Iget_type(object->id);
    object->kind = kind == H5I_GROUP     ? H5C_GROUP
                   : kind == H5I_DATASET ? H5C_DATASET
                                         : H5C_NAMED_DATATYPE;
    return object_address(object->id, &object->address) ? H5C_OK : failure_in_hdf5();
}

static bool find_header(const struct hdf5_file *file, const char *name, uint64_t *address)
{
    struct address_name parsed;
    if (address_name_parse(name, &parsed)) {
        *address = parsed.address;
        return !*parsed.below;
    }
    if (!name[strspn(name, "/")])
        return object_address(file->id, address);
    H5L_info_t link;
    if (H5Lget_info(file->id, name, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD)
        return false;
    *address = link_address(file->id, &link);
    return true;
}

unsigned named_header_version(const struct hdf5_file *file, const char *name)
{
    uint64_t address;
    unsigned char head[sizeof HEADER_SIGNATURE] = {0}; /* the version follows the signature */
    if (file->multi_file == SINGLE_FILE && find_header(file, name, &address) &&
        address < file->disk.size)
        disk_file_read(&file->disk, head, sizeof head, file->user_block_bytes + address);
    return memcmp(head, HEADER_SIGNATURE, sizeof head - 1) == 0 ? head[sizeof head - 1] : 0;
}

void named_object_close(struct named_object *object)
{
    if (object->id >= 0)
        H5Oclose(object->id);
}
