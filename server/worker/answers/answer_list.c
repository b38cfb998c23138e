/*
 * QUESTION_LIST and QUESTION_LINK. libhdf5 would sort a group anew for each page, so one pass in
 * its native order fills a name index. A row there is a name, a 32-bit size and the encoded entry.
 */
#include <string.h>

#include "proto/util/text.h"
#include "server/worker/answers/answering.h"
#include "server/worker/files/metadata_cache.h"
#include "server/worker/files/name_index.h"
#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"

#define MOST_ATTRIBUTE_BYTES (64 * KIB)
#define NATIVE_MAX_BYTES MIB

/* One pass over an object's links or attributes. */
struct listing_pass {
    struct hdf5_file *file;
    struct name_index *names;
    bool keeps_order; /* the rows are to stay in the order in which libhdf5 gives them */
    msgpack_zone *zone;
};

static herr_t add_entry(struct listing_pass *pass, uint64_t key, struct listed_entry entry)
{
    static struct buffer encoded;
    bool is_native = order_is_native((h5c_order)pass->names->kind);
    entry.details = is_native ? entry.details : NULL;
    buffer_reset(&encoded);
    entry_encode(&encoded, &entry);
    struct buffer *text =
        name_index_add(pass->names, pass->keeps_order ? pass->names->rows.count : key);
    buffer_append(text, entry.basic.name, strlen(entry.basic.name) + 1);
    buffer_append(text, &(uint32_t){(uint32_t)encoded.size}, sizeof(uint32_t));
    buffer_append(text, encoded.data, encoded.size);
    text->failed |= encoded.failed;
    msgpack_zone_clear(pass->zone);
    bool is_too_much =
        is_native && (pass->names->rows.count > NATIVE_MAX_ENTRIES ||
                      text->size > NATIVE_MAX_BYTES || entry.basic.link == H5C_USER_LINK);
    return text->failed || is_too_much ? -1 : 0;
}

static herr_t add_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    struct listing_pass *pass = context;
    h5c_order order = (h5c_order)pass->names->kind;
    struct entry_details details = {link->corder_valid, (uint64_t)link->corder, link->cset,
                                    .size = UINT64_MAX};
    if (link->type == H5L_TYPE_HARD && (order == H5C_BY_STORAGE || order == NATIVE_LINKS))
        details.size = link_address(group, link);
    struct listed_entry entry = {.details = &details};
    if (link_load(group, name, link, pass->zone, &entry.basic, &details.value))
        return -1;
    return add_entry(pass,
                     order == H5C_BY_STORAGE                          ? details.size
                     : order == H5C_BY_CREATION && link->corder_valid ? details.order
                                                                      : 0,
                     entry);
}

static int collect_links(struct hdf5_file *file, hid_t group, struct name_index *names)
{
    struct listing_pass pass = {file, names, names->kind == NATIVE_LINKS, zone_new()};
    H5G_info_t info;
    if (H5Gget_info(group, &info) >= 0 && info.nlinks > SCAN_MIN_STEPS)
        metadata_cache_widen(file, SCAN_OF_LINKS);
    herr_t listed = H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, add_link, &pass);
    int rc = listed < 0 ? failure_in_hdf5() : H5C_OK;
    msgpack_zone_free(pass.zone);
    return rc;
}

static bool has_region_references(const h5c_datatype *type)
{
    bool has = type->is_region || (type->base && has_region_references(type->base));
    for (size_t i = 0; type->type_class == H5C_CLASS_COMPOUND && i < type->n_members; i++)
        has |= has_region_references(type->members[i].type);
    return has;
}

static struct bytes lay_out_attribute(const struct dataset *attribute, msgpack_zone *zone)
{
    if (attribute->element->is_odd || has_region_references(&attribute->element->type) ||
        dataset_bytes(attribute) > MOST_ATTRIBUTE_BYTES)
        return (struct bytes){0};
    struct buffer layout = {0};
    bool fits = describe_attribute(attribute, named_type_address(attribute->type_id),
                                   NAME_AS_IN_LIBHDF5, &layout) == H5C_OK &&
                !layout.failed && layout.size <= 2 * MOST_ATTRIBUTE_BYTES;
    struct bytes kept = fits ? zone_bytes(zone, buffer_bytes(&layout)) : (struct bytes){0};
    buffer_deinit(&layout);
    return kept;
}

static herr_t add_attribute(hid_t object, const char *name, const H5A_info_t *info, void *context)
{
    struct listing_pass *pass = context;
    struct entry_details details = {info->corder_valid, info->corder, info->cset,
                                    .size = info->data_size};
    if (pass->names->kind == NATIVE_ATTRIBUTES) {
        struct dataset *attribute;
        if (attribute_open(pass->file, object, name, &attribute) == H5C_OK) {
            details.value = encode_hdf5_type(attribute->type_id, pass->zone);
            details.layout = lay_out_attribute(attribute, pass->zone);
        }
        dataset_free(attribute);
        if (failure_is_for_memory())
            return -1;
    }
    return add_entry(pass, 0, (struct listed_entry){{name, H5C_HARD_LINK, "", ""}, &details});
}

/* libhdf5 invents a creation order where none is tracked, so ask the creation properties. */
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
    bool by_creation = names->kind == ATTRIBUTES_AS_STORED;
    int rc = names->kind == H5C_ATTRIBUTES ? find_if_tracked(object, &by_creation) : H5C_OK;
    if (rc)
        return rc;
    /* Let libhdf5 sort by creation, since some writers give all attributes the same number. */
    struct listing_pass pass = {file, names, by_creation || names->kind == NATIVE_ATTRIBUTES,
                                zone_new()};
    if (H5Aiterate2(object, by_creation ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME,
                    by_creation ? H5_ITER_INC : H5_ITER_NATIVE, NULL, add_attribute, &pass) < 0)
        rc = failure_in_hdf5();
    msgpack_zone_free(pass.zone);
    return rc;
}

int answer_list(struct hdf5_file *file, const struct named_object *object,
                const struct question *question, struct buffer *body)
{
    h5c_order order = question->order;
    bool attributes = order >= H5C_ATTRIBUTES && order != NATIVE_LINKS;
    if (!attributes && object->kind != H5C_GROUP)
        return failure(H5C_ERR_INVALID, "it is not a group");
    const struct name_index *names;
    int rc = name_index_get(file, object->id, object->address, (int)order,
                            attributes ? collect_attributes : collect_links, &names);
    if (rc == H5C_ERR_CORRUPT && order_is_native(order))
        return failure(H5C_ERR_UNSUPPORTED, "only the program's own libhdf5 can list it exactly");
    if (rc)
        return rc;
    size_t n = names->rows.count, first = MIN(question->page * ENTRIES_PER_PAGE, n);
    size_t end = order_is_native(order) ? n : MIN(first + ENTRIES_PER_PAGE, n);
    listing_begin(body, n, end - first);
    for (size_t i = first; i < end; i++) {
        const char *encoded = text_after(names->text.data + names->rows.items[i].text_at);
        uint32_t size;
        memcpy(&size, encoded, sizeof size);
        buffer_append(body, encoded + sizeof size, size);
    }
    return H5C_OK;
}

int answer_link(const struct named_object *group, const char *name, msgpack_zone *zone,
                struct buffer *body)
{
    struct listed_entry entry = {0};
    bool is_link_name = *name && !strchr(name, '/') && strcmp(name, ".") != 0;
    int rc = is_link_name ? link_find(group, name, zone, &entry.basic) : H5C_ERR_NO_DATASET;
    listing_begin(body, !rc, !rc);
    if (!rc)
        entry_encode(body, &entry);
    return rc == H5C_ERR_NO_DATASET ? H5C_OK : rc;
}
