#include "client/vol/answers/conversions.h"

#define MOST_KEPT_TYPES 256

struct kept_type {
    struct table_entry entry;
    hid_t id;
    char encoded[];
};

static struct table kept_types;

static void drop_type(struct table_entry *entry)
{
    table_remove(&kept_types, entry);
    free(entry);
}

hid_t stored_type(struct bytes encoded)
{
    struct kept_type *kept =
        (struct kept_type *)table_find(&kept_types, encoded.data, encoded.size);
    if (kept)
        return kept->id;
    if (table_count(&kept_types) == MOST_KEPT_TYPES) {
        id_close_hidden(((struct kept_type *)kept_types.first)->id);
        drop_type(kept_types.first);
    }
    kept = encoded.size > 0 ? malloc(sizeof *kept + encoded.size) : NULL;
    if (!kept || !table_add(&kept_types, &kept->entry,
                            memcpy(kept->encoded, encoded.data, encoded.size), encoded.size)) {
        free(kept);
        return H5I_INVALID_HID;
    }
    struct quiet quiet = quiet_begin();
    kept->id = id_hide(type_decode(encoded));
    quiet_end(quiet);
    return kept->id;
}

void stored_types_forget(void)
{
    while (kept_types.first)
        drop_type(kept_types.first);
}

/* Not a copy of the kept one, whose members a conversion may have sorted. */
verdict datatype_of(struct bytes encoded, hid_t *type)
{
    *type = type_seal(type_decode(encoded));
    return *type < 0 ? NATIVE_FOR_CALL : ANSWERED;
}

/* Any other kind of reference needs the file to be made. */
static bool has_only_object_references(hid_t type)
{
    H5T_class_t type_class = hdf5.H5Tget_class(type);
    if (type_class == H5T_REFERENCE)
        return hdf5.H5Tequal(type, *hdf5.object_reference) > 0;
    bool has_base = type_class == H5T_VLEN || type_class == H5T_ARRAY, has_only = true;
    int n_parts = type_class == H5T_COMPOUND ? hdf5.H5Tget_nmembers(type) : has_base;
    for (int i = 0; has_only && i < n_parts; i++) {
        hid_t part =
            has_base ? hdf5.H5Tget_super(type) : hdf5.H5Tget_member_type(type, (unsigned)i);
        has_only = part >= 0 && has_only_object_references(part);
        id_close(part);
    }
    return has_only;
}

verdict conversion_plan(struct bytes encoded, const h5c_datatype *stored, hid_t wanted,
                        hid_t transfer, struct type_conversion *conversion)
{
    hid_t from = stored_type(encoded);
    if (from < 0 || hdf5.H5Iget_type(wanted) != H5I_DATATYPE || !transfer_is_plain(transfer))
        return NATIVE_FOR_READ;
    size_t size = stored->size;
    *conversion =
        (struct type_conversion){from, wanted, transfer, size, size, size, .is_copy = true};
    if (!stored->has_pointers && hdf5.H5Tequal(from, wanted) > 0)
        return hdf5.H5Tget_size(from) == size ? ANSWERED : NATIVE_FOR_READ;
    H5T_class_t type_class = hdf5.H5Tget_class(wanted);
    conversion->is_copy = false;
    conversion->to_size = hdf5.H5Tget_size(wanted);
    conversion->room = MAX(size, conversion->to_size);
    conversion->needs_background = type_class != H5T_INTEGER && type_class != H5T_FLOAT;
    /* A conversion of the program's own would expect pointers as the file has them. */
    bool is_safe = !stored->has_pointers ||
                   (type_class == hdf5.H5Tget_class(from) &&
                    (!datatype_has_references(stored) || has_only_object_references(wanted)));
    return is_safe && hdf5.H5Tget_size(from) == size ? ANSWERED : NATIVE_FOR_READ;
}

verdict conversion_run(const struct type_conversion *conversion, size_t n, void *elements,
                       void *background)
{
    struct quiet quiet = quiet_begin();
    herr_t rc = hdf5.H5Tconvert(conversion->from, conversion->to, n, elements, background,
                                conversion->transfer);
    quiet_end(quiet);
    return rc < 0 ? NATIVE_FOR_READ : ANSWERED;
}
