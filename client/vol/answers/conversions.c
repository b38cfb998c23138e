#include "client/vol/answers/conversions.h"

#define MOST_KEPT_TYPES 256

struct kept_type {
    struct table_entry entry;
    hid_t id, pristine; /* converting may sort the members of `id`, so copies use `pristine` */
    size_t size;
    char encoded[];
};

static struct table kept_types;

static void drop_type(struct table_entry *entry)
{
    table_remove(&kept_types, entry);
    free(entry);
}

static const struct kept_type *type_for(struct bytes encoded)
{
    struct kept_type *kept =
        (struct kept_type *)table_find(&kept_types, encoded.data, encoded.size);
    if (kept)
        return kept;
    if (table_count(&kept_types) == MOST_KEPT_TYPES) {
        id_close_hidden(((struct kept_type *)kept_types.first)->id);
        id_close_hidden(((struct kept_type *)kept_types.first)->pristine);
        drop_type(kept_types.first);
    }
    kept = encoded.size > 0 ? malloc(sizeof *kept + encoded.size) : NULL;
    if (!kept || !table_add(&kept_types, &kept->entry,
                            memcpy(kept->encoded, encoded.data, encoded.size), encoded.size)) {
        free(kept);
        return NULL;
    }
    struct quiet quiet = quiet_begin();
    kept->id = id_hide(type_decode(encoded));
    kept->pristine = id_hide(hdf5.H5Tcopy(kept->id));
    kept->size = hdf5.H5Tget_size(kept->pristine);
    quiet_end(quiet);
    return kept;
}

/* NOLINTBEGIN(*.Malloc): the table holds what type_for has made */
hid_t stored_type(struct bytes encoded)
{
    const struct kept_type *kept = type_for(encoded);
    return kept && kept->pristine >= 0 ? kept->id : H5I_INVALID_HID;
}

void stored_types_forget(void)
{
    while (kept_types.first)
        drop_type(kept_types.first);
}

fallback datatype_of(struct bytes encoded, hid_t *type)
{
    const struct kept_type *kept = type_for(encoded);
    *type = kept && kept->pristine >= 0 ? type_seal(hdf5.H5Tcopy(kept->pristine)) : H5I_INVALID_HID;
    return *type < 0 ? NATIVE_FOR_CALL : ANSWERED;
}

/* Only object references can be converted here: making any other kind needs a native file. */
static bool has_only_object_references(hid_t type)
{
    H5T_class_t type_class = hdf5.H5Tget_class(type);
    if (type_class == H5T_REFERENCE)
        return types_are_equal(type, *hdf5.object_reference);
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

fallback conversion_plan(struct bytes encoded, const h5c_datatype *stored, hid_t wanted,
                         hid_t transfer, struct type_conversion *conversion)
{
    const struct kept_type *kept = type_for(encoded);
    size_t size = stored->size;
    if (!kept || kept->size != size || !id_is(wanted, H5I_DATATYPE) || !transfer_is_plain(transfer))
        return NATIVE_FOR_READ;
    hid_t from = kept->id;
    *conversion =
        (struct type_conversion){from, wanted, transfer, size, size, size, .is_copy = true};
    if (!stored->has_pointers && types_are_equal(from, wanted))
        return ANSWERED;
    H5T_class_t type_class = hdf5.H5Tget_class(wanted);
    conversion->is_copy = false;
    conversion->to_size = hdf5.H5Tget_size(wanted);
    conversion->room = MAX(size, conversion->to_size);
    conversion->needs_background = type_class != H5T_INTEGER && type_class != H5T_FLOAT;
    /* Keep to the same class: a conversion that the program registered expects stored pointers. */
    bool is_safe = !stored->has_pointers ||
                   (type_class == hdf5.H5Tget_class(from) &&
                    (!datatype_has_references(stored) || has_only_object_references(wanted)));
    return is_safe ? ANSWERED : NATIVE_FOR_READ;
}
/* NOLINTEND(*.Malloc) */

fallback conversion_run(const struct type_conversion *conversion, size_t n, void *elements,
                        void *background)
{
    struct quiet quiet = quiet_begin();
    herr_t rc = hdf5.H5Tconvert(conversion->from, conversion->to, n, elements, background,
                                conversion->transfer);
    quiet_end(quiet);
    return rc < 0 ? NATIVE_FOR_READ : ANSWERED;
}
