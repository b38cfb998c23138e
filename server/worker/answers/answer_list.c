/*
 * QUESTION_LIST. libhdf5 would sort a group anew for each page, so one walk in its own order fills
 * a name index. There, each name is followed by its h5c_link in a byte, and by any targets.
 */
#include <string.h>

#include "proto/model/entry.h"
#include "proto/util/text.h"
#include "server/worker/answers/answering.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/files/name_index.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

struct listing_walk {
    struct name_index *names;
    h5c_order order;
    msgpack_zone *zone;
};

static herr_t add_entry(struct listing_walk *walk, uint64_t key, const h5c_entry *entry)
{
    struct buffer *text = name_index_add(walk->names, key);
    buffer_append(text, entry->name, strlen(entry->name) + 1);
    buffer_append(text, &(char){(char)entry->link}, 1);
    if (entry->link != H5C_HARD_LINK) {
        buffer_append(text, entry->target, strlen(entry->target) + 1);
        buffer_append(text, entry->target_file, strlen(entry->target_file) + 1);
    }
    return text->failed ? -1 : 0;
}

static h5c_entry entry_at(const struct name_index *names, size_t row)
{
    h5c_entry entry = {.name = names->text.data + names->rows.items[row].text_at};
    const char *link = text_after(entry.name);
    entry.link = (h5c_link)*link;
    if (entry.link != H5C_HARD_LINK) {
        entry.target = link + 1;
        entry.target_file = text_after(entry.target);
    }
    return entry;
}

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    struct listing_walk *walk = context;
    uint64_t key = 0;
    if (walk->order == H5C_BY_STORAGE)
        key = link->type == H5L_TYPE_HARD ? link_address(group, link) : UINT64_MAX;
    else if (walk->order == H5C_BY_CREATION && link->corder_valid)
        key = (uint64_t)link->corder;
    h5c_entry entry;
    msgpack_zone_clear(walk->zone);
    return link_load(group, name, link, walk->zone, &entry) ? -1 : add_entry(walk, key, &entry);
}

static int collect_links(struct hdf5_file *file, hid_t group, struct name_index *names)
{
    H5G_info_t info;
    if (H5Gget_info(group, &info) < 0)
        return failure_in_hdf5();
    struct listing_walk walk = {names, (h5c_order)names->kind, zone_new()};
    if (info.nlinks > WALK_MIN_STEPS)
        metadata_cache_widen(file, WALK_OF_LINKS);
    herr_t walked = H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link, &walk);
    int rc = walked < 0 ? failure_in_hdf5() : H5C_OK;
    msgpack_zone_free(walk.zone);
    return rc;
}

static herr_t add_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    (void)object, (void)info;
    struct listing_walk *walk = context;
    return add_entry(walk, walk->order == H5C_BY_CREATION ? walk->names->rows.count : 0,
                     &(h5c_entry){.name = name});
}

/* libhdf5 makes up a creation order where none is tracked, so only the object can tell. */
static int find_if_tracked(hid_t object, bool *is_tracked)
{
    H5I_type_t kind = H5Iget_type(object);
    hid_t creation = kind == H5I_GROUP     ? H5Gget_create_plist(object)
                     : kind == H5I_DATASET ? H5Dget_create_plist(object)
                                           : H5Tget_create_plist(object);
    if (creation < 0)
        return failure_in_hdf5();
    unsigned flags = 0;
    H5Pget_attr_creation_order(creation, &flags);
    H5Pclose(creation);
    *is_tracked = flags & H5P_CRT_ORDER_TRACKED;
    return H5C_OK;
}

static int collect_attributes(struct hdf5_file *file, hid_t object, struct name_index *names)
{
    (void)file;
    bool by_creation = true;
    int status = names->kind == H5C_ATTRIBUTES ? find_if_tracked(object, &by_creation) : H5C_OK;
    if (status)
        return status;
    /* libhdf5 sorts them itself, since some writers give them all the same number. */
    struct listing_walk walk = {.names = names,
                                .order = by_creation ? H5C_BY_CREATION : H5C_BY_NAME};
    herr_t rc = H5Aiterate2(object, by_creation ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME,
                            by_creation ? H5_ITER_INC : H5_ITER_NATIVE, NULL, add_attribute, &walk);
    return rc < 0 ? failure_in_hdf5() : H5C_OK;
}

int answer_list(struct hdf5_file *file, const struct named_object *object,
                const struct question *question, struct buffer *body)
{
    bool attributes = question->order >= H5C_ATTRIBUTES;
    if (!attributes && object->kind != H5C_GROUP)
        return failure(H5C_ERR_INVALID, "it is not a group");
    const struct name_index *names;
    int rc = name_index_get(file, object->id, object->address, (int)question->order,
                            attributes ? collect_attributes : collect_links, &names);
    if (rc)
        return rc;
    size_t n = names->rows.count, first = MIN(question->page * ENTRIES_PER_PAGE, n);
    size_t end = MIN(first + ENTRIES_PER_PAGE, n);
    encode_array(body, 2);
    encode_uint(body, n);
    encode_array(body, end - first);
    for (size_t i = first; i < end; i++) {
        h5c_entry entry = entry_at(names, i);
        entry_encode(body, &entry);
    }
    return H5C_OK;
}
