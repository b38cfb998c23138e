#include "server/worker/form.h"

#include <stdlib.h>
#include <string.h>

#include "server/worker/failure.h"
#include "server/worker/number.h"
#include "server/worker/zone.h"

static int load(hid_t stored, msgpack_zone *zone, int depth, struct form *form);

/* Loads a base or a member of `whole`, and closes `stored`. */
static int load_part(hid_t stored, msgpack_zone *zone, int depth, struct form *whole,
                     const h5c_datatype **type)
{
    if (stored < 0)
        return fail_in_library();
    struct form *part = zone_allocate(zone, 1, sizeof *part);
    int rc = part ? load(stored, zone, depth + 1, part) : fail_for_memory();
    H5Tclose(stored);
    if (rc || !part)
        return rc;
    *type = &part->type;
    whole->is_odd |= part->is_odd;
    whole->is_in_heap |= part->is_in_heap;
    whole->type.has_pointers |= part->type.has_pointers;
    return H5C_OK;
}

static int load_base(hid_t stored, msgpack_zone *zone, int depth, struct form *form)
{
    return load_part(H5Tget_super(stored), zone, depth, form, &form->type.base);
}

/* Moves a string that libhdf5 has allocated into the zone. */
static int adopt_text(char *text, msgpack_zone *zone, const char **copy)
{
    if (!text)
        return fail_in_library();
    *copy = zone_text(zone, text);
    H5free_memory(text);
    return *copy ? H5C_OK : fail_for_memory();
}

static void close_number(void *form)
{
    H5Tclose(((struct form *)form)->stored_number);
}

static int load_number(hid_t stored, msgpack_zone *zone, struct form *form)
{
    form->type = *number_nearest(stored);
    form->stored_number = number_id(&form->type);
    form->is_odd = H5Tequal(stored, form->stored_number) <= 0;
    if (!form->is_odd)
        return H5C_OK;
    form->stored_number = H5Tcopy(stored);
    if (form->stored_number < 0)
        return fail_in_library();
    if (msgpack_zone_push_finalizer(zone, close_number, form))
        return H5C_OK;
    close_number(form);
    return fail_for_memory();
}

/* libhdf5 converts no bitfield to a number, so it is taken for the integer with the same bits. */
static int load_bitfield(hid_t stored, msgpack_zone *zone, struct form *form)
{
    hid_t integer = H5Tcopy(H5T_STD_U8LE);
    bool made = H5Tset_size(integer, form->stored_size) >= 0 &&
                H5Tset_precision(integer, H5Tget_precision(stored)) >= 0 &&
                H5Tset_offset(integer, (size_t)H5Tget_offset(stored)) >= 0 &&
                H5Tset_order(integer, H5Tget_order(stored)) >= 0;
    int rc = made ? load_number(integer, zone, form) : fail_in_library();
    H5Tclose(integer);
    form->type.type_class = H5C_CLASS_BITFIELD;
    return rc;
}

static int load_members(hid_t stored, msgpack_zone *zone, struct form *form, h5c_member **members)
{
    int n = H5Tget_nmembers(stored);
    if (n < 0)
        return fail_in_library();
    form->type.members = *members = zone_allocate(zone, (size_t)n, sizeof **members);
    if (!*members)
        return fail_for_memory();
    form->type.n_members = (size_t)n;
    int rc = H5C_OK;
    for (int i = 0; !rc && i < n; i++)
        rc = adopt_text(H5Tget_member_name(stored, (unsigned)i), zone, &(*members)[i].name);
    return rc;
}

static int load_enum_values(hid_t stored, const struct form *form, h5c_member *members)
{
    const h5c_datatype *wide =
        datatype_number(form->type.is_signed ? H5C_INT64 : H5C_UINT64, HOST_BIG_ENDIAN);
    void *value = malloc(MAX(form->stored_size, wide->size));
    if (!value)
        return fail_for_memory();
    int rc = H5C_OK;
    for (unsigned i = 0; !rc && i < form->type.n_members; i++) {
        rc = H5Tget_member_value(stored, i, value) < 0
                 ? fail_in_library()
                 : numbers_standardize(form->stored_number, wide, 1, value);
        memcpy(&members[i].value, value, sizeof members[i].value);
    }
    free(value);
    return rc;
}

static int load_enum(hid_t stored, msgpack_zone *zone, int depth, struct form *form)
{
    int rc = load_base(stored, zone, depth, form);
    const h5c_datatype *base = form->type.base;
    if (rc || !base)
        return rc;
    if (base->type_class != H5C_CLASS_INTEGER || form_of(base)->stored_size != form->stored_size)
        return fail(H5C_ERR_CORRUPT, "its enumeration is not made of integers of its own size");
    form->type = *base;
    form->type.type_class = H5C_CLASS_ENUM;
    form->type.base = base;
    form->stored_number = form_of(base)->stored_number;
    h5c_member *members = NULL;
    rc = load_members(stored, zone, form, &members);
    return rc || !members ? rc : load_enum_values(stored, form, members);
}

static int compare_members(const void *left, const void *right, void *offsets)
{
    size_t a = ((size_t *)offsets)[*(const size_t *)left];
    size_t b = ((size_t *)offsets)[*(const size_t *)right];
    return (a > b) - (a < b);
}

/* Each member keeps its offset, unless one before it has grown into its place. */
static int place_members(struct form *form, h5c_member *members, msgpack_zone *zone)
{
    size_t n = form->type.n_members, end = 0, *order = zone_allocate(zone, n, sizeof *order);
    if (!order)
        return fail_for_memory();
    for (size_t i = 0; i < n; i++)
        order[i] = i;
    qsort_r(order, n, sizeof *order, compare_members, (void *)form->stored_offsets);
    for (size_t i = 0, stored_end = 0; i < n; i++) {
        h5c_member *member = &members[order[i]];
        size_t offset = form->stored_offsets[order[i]];
        bool overlaps = offset < stored_end;
        stored_end = offset + form_of(member->type)->stored_size;
        if (overlaps || stored_end > form->stored_size)
            return fail(H5C_ERR_CORRUPT, "the members of its compound type do not fit into it");
        member->offset = MAX(offset, end);
        end = member->offset + member->type->size;
    }
    form->type.size = MAX(form->stored_size, end);
    return H5C_OK;
}

static int load_compound(hid_t stored, msgpack_zone *zone, int depth, struct form *form)
{
    form->type.type_class = H5C_CLASS_COMPOUND;
    h5c_member *members = NULL;
    int rc = load_members(stored, zone, form, &members);
    if (rc || !members)
        return rc;
    size_t *offsets = zone_allocate(zone, form->type.n_members, sizeof *offsets);
    if (!offsets)
        return fail_for_memory();
    form->stored_offsets = offsets;
    for (unsigned i = 0; !rc && i < form->type.n_members; i++) {
        offsets[i] = H5Tget_member_offset(stored, i);
        rc = load_part(H5Tget_member_type(stored, i), zone, depth, form, &members[i].type);
    }
    return rc ? rc : place_members(form, members, zone);
}

/* For a type that is several of its base, one after another. */
static int load_repeated(hid_t stored, msgpack_zone *zone, int depth, const uint64_t *shape,
                         int rank, struct form *form)
{
    int rc = load_base(stored, zone, depth, form);
    if (rc || !form->type.base)
        return rc;
    size_t base_size = form_of(form->type.base)->stored_size;
    uint64_t size = base_size;
    if (!multiply_all(&size, shape, rank) || size != form->stored_size)
        return fail(H5C_ERR_CORRUPT, "the size of its type does not match that of the parts");
    form->type.size = size / base_size * form->type.base->size;
    return H5C_OK;
}

static int load_array(hid_t stored, msgpack_zone *zone, int depth, struct form *form)
{
    hsize_t lengths[H5S_MAX_RANK];
    int rank = H5Tget_array_dims2(stored, lengths);
    if (rank < 0)
        return fail_in_library();
    uint64_t *shape = zone_allocate(zone, (size_t)rank, sizeof *shape);
    if (!shape)
        return fail_for_memory();
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = lengths[axis];
    form->type.type_class = H5C_CLASS_ARRAY;
    form->type.rank = rank;
    form->type.shape = shape;
    return load_repeated(stored, zone, depth, shape, rank, form);
}

static void make_pointer(struct form *form, h5c_class type_class, size_t size, bool is_in_heap)
{
    form->type.type_class = type_class;
    form->type.size = size;
    form->type.has_pointers = true;
    form->is_in_heap = is_in_heap;
}

static void load_string(hid_t stored, struct form *form)
{
    H5T_str_t padding = H5Tget_strpad(stored);
    form->type.type_class = H5C_CLASS_FIXED_STRING;
    form->type.is_utf8 = H5Tget_cset(stored) == H5T_CSET_UTF8;
    form->type.padding = padding == H5T_STR_SPACEPAD  ? H5C_SPACE_PADDED
                         : padding == H5T_STR_NULLPAD ? H5C_NUL_PADDED
                                                      : H5C_NUL_TERMINATED;
    if (H5Tis_variable_str(stored) > 0)
        make_pointer(form, H5C_CLASS_STRING, sizeof(char *), true);
}

static int load_class(hid_t stored, msgpack_zone *zone, int depth, struct form *form)
{
    H5T_class_t type_class = H5Tget_class(stored);
    switch (type_class) {
    case H5T_INTEGER:
    case H5T_FLOAT:
        return load_number(stored, zone, form);
    case H5T_BITFIELD:
        return load_bitfield(stored, zone, form);
    case H5T_ENUM:
        return load_enum(stored, zone, depth, form);
    case H5T_COMPOUND:
        return load_compound(stored, zone, depth, form);
    case H5T_ARRAY:
        return load_array(stored, zone, depth, form);
    case H5T_STRING:
        load_string(stored, form);
        return H5C_OK;
    case H5T_VLEN:
        make_pointer(form, H5C_CLASS_SEQUENCE, sizeof(h5c_sequence), true);
        return load_base(stored, zone, depth, form);
    case H5T_REFERENCE:
        make_pointer(form, H5C_CLASS_REFERENCE, sizeof(void *), is_new_reference(stored));
        form->type.is_region = form->is_in_heap || H5Tequal(stored, H5T_STD_REF_DSETREG) > 0;
        return H5C_OK;
    case H5T_OPAQUE:
        form->type.type_class = H5C_CLASS_OPAQUE;
        return adopt_text(H5Tget_tag(stored), zone, &form->type.tag);
    case H5T_TIME:
        form->type.type_class = H5C_CLASS_OPAQUE;
        form->type.tag =
            H5Tget_order(stored) == H5T_ORDER_BE ? "time, big-endian" : "time, little-endian";
        return H5C_OK;
    default:
        if (!is_complex_class(type_class))
            return fail(H5C_ERR_UNSUPPORTED, "its type is of the unknown class %d", type_class);
        form->type.type_class = H5C_CLASS_COMPLEX;
        return load_repeated(stored, zone, depth, &(uint64_t){2}, 1, form);
    }
}

static int load(hid_t stored, msgpack_zone *zone, int depth, struct form *form)
{
    if (depth > DATATYPE_MAX_DEPTH)
        return fail(H5C_ERR_UNSUPPORTED, "its type is nested more than %d deep",
                    DATATYPE_MAX_DEPTH);
    form->type.size = form->stored_size = H5Tget_size(stored);
    if (form->stored_size == 0)
        return fail(H5C_ERR_CORRUPT, "its type has no size");
    int rc = load_class(stored, zone, depth, form);
    if (!rc && form->type.size > UINT32_MAX)
        return fail(H5C_ERR_UNSUPPORTED, "its elements take 4 GiB or more each");
    return rc;
}

int form_load(hid_t stored, msgpack_zone *zone, const struct form **form)
{
    if (stored < 0)
        return fail_in_library();
    struct form *root = zone_allocate(zone, 1, sizeof *root);
    *form = root;
    return root ? load(stored, zone, 0, root) : fail_for_memory();
}
