#include "server/worker/types/element_type.h"

#include <stdlib.h>
#include <string.h>

#include "server/worker/hdf5/failure.h"
#include "server/worker/runtime/zone.h"
#include "server/worker/types/number_type.h"

static int load(hid_t stored, msgpack_zone *zone, int depth, struct element_type *element);

/* Loads a base or a member of `whole`, and closes `stored`. */
static int load_part(hid_t stored, msgpack_zone *zone, int depth, struct element_type *whole,
                     const h5c_datatype **type)
{
    struct element_type *part = zone_allocate(zone, 1, sizeof *part);
    int rc = load(stored, zone, depth + 1, part);
    H5Tclose(stored);
    *type = &part->type;
    whole->is_odd |= part->is_odd;
    whole->is_in_heap |= part->is_in_heap;
    whole->type.has_pointers |= part->type.has_pointers;
    return rc;
}

static int load_base(hid_t stored, msgpack_zone *zone, int depth, struct element_type *element)
{
    return load_part(H5Tget_super(stored), zone, depth, element, &element->type.base);
}

/* Moves a string that libhdf5 has allocated into the zone. */
static int adopt_text(char *text, msgpack_zone *zone, const char **copy)
{
    if (!text)
        return failure_in_hdf5();
    *copy = zone_text(zone, text);
    H5free_memory(text);
    return H5C_OK;
}

static void close_number(void *element)
{
    H5Tclose(((struct element_type *)element)->stored_number);
}

static int load_number(hid_t stored, msgpack_zone *zone, struct element_type *element)
{
    element->type = *number_type_nearest(stored);
    element->stored_number = number_type_id(&element->type);
    element->is_odd = H5Tequal(stored, element->stored_number) <= 0;
    if (!element->is_odd)
        return H5C_OK;
    element->stored_number = H5Tcopy(stored);
    if (element->stored_number < 0)
        return failure_in_hdf5();
    return msgpack_zone_push_finalizer(zone, close_number, element) ? H5C_OK : failure_for_memory();
}

/* libhdf5 cannot convert a bitfield to a number, so treat it as the integer with the same bits. */
static int load_bitfield(hid_t stored, msgpack_zone *zone, struct element_type *element)
{
    hid_t integer = H5Tcopy(H5T_STD_U8LE);
    bool made = H5Tset_size(integer, element->stored_size) >= 0 &&
                H5Tset_precision(integer, H5Tget_precision(stored)) >= 0 &&
                H5Tset_offset(integer, (size_t)H5Tget_offset(stored)) >= 0 &&
                H5Tset_order(integer, H5Tget_order(stored)) >= 0;
    int rc = made ? load_number(integer, zone, element) : failure_in_hdf5();
    H5Tclose(integer);
    element->type.type_class = H5C_CLASS_BITFIELD;
    return rc;
}

/* Allocates the members, and fills in only their names. */
static int load_members(hid_t stored, msgpack_zone *zone, struct element_type *element,
                        h5c_member **members)
{
    int n = H5Tget_nmembers(stored), rc = n < 0 ? failure_in_hdf5() : H5C_OK;
    element->type.n_members = (size_t)MAX(n, 0);
    element->type.members = *members =
        zone_allocate(zone, element->type.n_members, sizeof **members);
    for (int i = 0; !rc && i < n; i++)
        rc = adopt_text(H5Tget_member_name(stored, (unsigned)i), zone, &(*members)[i].name);
    return rc;
}

static int load_enum_values(hid_t stored, const struct element_type *element, h5c_member *members)
{
    const h5c_datatype *wide =
        datatype_number(element->type.is_signed ? H5C_INT64 : H5C_UINT64, HOST_BIG_ENDIAN);
    void *value = memory_require(malloc(MAX(element->stored_size, wide->size)));
    int rc = H5C_OK;
    for (unsigned i = 0; !rc && i < element->type.n_members; i++) {
        rc = H5Tget_member_value(stored, i, value) < 0
                 ? failure_in_hdf5()
                 : number_type_standardize(element->stored_number, wide, 1, value);
        memcpy(&members[i].value, value, sizeof members[i].value);
    }
    free(value);
    return rc;
}

static int load_enum(hid_t stored, msgpack_zone *zone, int depth, struct element_type *element)
{
    int rc = load_base(stored, zone, depth, element);
    const h5c_datatype *base = element->type.base;
    if (rc)
        return rc;
    if (base->type_class != H5C_CLASS_INTEGER ||
        element_of(base)->stored_size != element->stored_size)
        return failure(H5C_ERR_CORRUPT, "its enumeration is not made of integers of its own size");
    element->type = *base;
    element->type.type_class = H5C_CLASS_ENUM;
    element->type.base = base;
    element->stored_number = element_of(base)->stored_number;
    h5c_member *members;
    rc = load_members(stored, zone, element, &members);
    return rc ? rc : load_enum_values(stored, element, members);
}

static int compare_members(const void *left, const void *right, void *offsets)
{
    size_t a = ((size_t *)offsets)[*(const size_t *)left];
    size_t b = ((size_t *)offsets)[*(const size_t *)right];
    return (a > b) - (a < b);
}

/* Each member keeps its offset, unless an earlier member has grown and pushes it along. */
static int place_members(struct element_type *element, h5c_member *members, msgpack_zone *zone)
{
    size_t n = element->type.n_members, end = 0, *order = zone_allocate(zone, n, sizeof *order);
    for (size_t i = 0; i < n; i++)
        order[i] = i;
    qsort_r(order, n, sizeof *order, compare_members, (void *)element->stored_offsets);
    for (size_t i = 0, stored_end = 0; i < n; i++) {
        h5c_member *member = &members[order[i]];
        size_t offset = element->stored_offsets[order[i]];
        bool overlaps = offset < stored_end;
        stored_end = offset + element_of(member->type)->stored_size;
        if (overlaps || stored_end > element->stored_size)
            return failure(H5C_ERR_CORRUPT, "the members of its compound type do not fit into it");
        member->offset = MAX(offset, end);
        end = member->offset + member->type->size;
    }
    element->type.size = MAX(element->stored_size, end);
    return H5C_OK;
}

static int load_compound(hid_t stored, msgpack_zone *zone, int depth, struct element_type *element)
{
    element->type.type_class = H5C_CLASS_COMPOUND;
    h5c_member *members;
    int rc = load_members(stored, zone, element, &members);
    size_t *offsets = zone_allocate(zone, element->type.n_members, sizeof *offsets);
    element->stored_offsets = offsets;
    for (unsigned i = 0; !rc && i < element->type.n_members; i++) {
        offsets[i] = H5Tget_member_offset(stored, i);
        rc = load_part(H5Tget_member_type(stored, i), zone, depth, element, &members[i].type);
    }
    return rc ? rc : place_members(element, members, zone);
}

/* Loads an array or complex type, whose elements are `shape` items of its base. */
static int load_repeated(hid_t stored, msgpack_zone *zone, int depth, const uint64_t *shape,
                         int rank, struct element_type *element)
{
    int rc = load_base(stored, zone, depth, element);
    if (rc)
        return rc;
    size_t base_size = element_of(element->type.base)->stored_size;
    uint64_t size = base_size;
    if (!multiply_all(&size, shape, rank) || size != element->stored_size)
        return failure(H5C_ERR_CORRUPT, "the size of its type does not match that of the parts");
    element->type.size = size / base_size * element->type.base->size;
    return H5C_OK;
}

static int load_array(hid_t stored, msgpack_zone *zone, int depth, struct element_type *element)
{
    uint64_t *shape = zone_allocate(zone, H5S_MAX_RANK, sizeof *shape);
    int rank = H5Tget_array_dims2(stored, (hsize_t *)shape);
    if (rank < 0)
        return failure_in_hdf5();
    element->type.type_class = H5C_CLASS_ARRAY;
    element->type.rank = rank;
    element->type.shape = shape;
    return load_repeated(stored, zone, depth, shape, rank, element);
}

static void make_pointer(struct element_type *element, h5c_class type_class, size_t size,
                         bool is_in_heap)
{
    element->type.type_class = type_class;
    element->type.size = size;
    element->type.has_pointers = true;
    element->is_in_heap = is_in_heap;
}

static void load_string(hid_t stored, struct element_type *element)
{
    H5T_str_t padding = H5Tget_strpad(stored);
    element->type.type_class = H5C_CLASS_FIXED_STRING;
    element->type.is_utf8 = H5Tget_cset(stored) == H5T_CSET_UTF8;
    element->type.padding = padding == H5T_STR_SPACEPAD  ? H5C_SPACE_PADDED
                            : padding == H5T_STR_NULLPAD ? H5C_NUL_PADDED
                                                         : H5C_NUL_TERMINATED;
    if (H5Tis_variable_str(stored) > 0)
        make_pointer(element, H5C_CLASS_STRING, sizeof(char *), true);
}

static int load_class(hid_t stored, msgpack_zone *zone, int depth, struct element_type *element)
{
    H5T_class_t type_class = H5Tget_class(stored);
    switch (type_class) {
    case H5T_INTEGER:
    case H5T_FLOAT:
        return load_number(stored, zone, element);
    case H5T_BITFIELD:
        return load_bitfield(stored, zone, element);
    case H5T_ENUM:
        return load_enum(stored, zone, depth, element);
    case H5T_COMPOUND:
        return load_compound(stored, zone, depth, element);
    case H5T_ARRAY:
        return load_array(stored, zone, depth, element);
    case H5T_STRING:
        load_string(stored, element);
        return H5C_OK;
    case H5T_VLEN:
        make_pointer(element, H5C_CLASS_SEQUENCE, sizeof(h5c_sequence), true);
        return load_base(stored, zone, depth, element);
    case H5T_REFERENCE:
        make_pointer(element, H5C_CLASS_REFERENCE, sizeof(void *), is_new_reference(stored));
        element->type.is_region = element->is_in_heap || H5Tequal(stored, H5T_STD_REF_DSETREG) > 0;
        return H5C_OK;
    case H5T_OPAQUE:
        element->type.type_class = H5C_CLASS_OPAQUE;
        return adopt_text(H5Tget_tag(stored), zone, &element->type.tag);
    case H5T_TIME:
        element->type.type_class = H5C_CLASS_OPAQUE;
        element->type.tag =
            H5Tget_order(stored) == H5T_ORDER_BE ? "time, big-endian" : "time, little-endian";
        return H5C_OK;
    default:
        if (!is_complex_class(type_class))
            return failure(H5C_ERR_UNSUPPORTED, "its type is of the unknown class %d", type_class);
        element->type.type_class = H5C_CLASS_COMPLEX;
        return load_repeated(stored, zone, depth, &(uint64_t){2}, 1, element);
    }
}

static int load(hid_t stored, msgpack_zone *zone, int depth, struct element_type *element)
{
    if (stored < 0)
        return failure_in_hdf5();
    if (depth > DATATYPE_MAX_DEPTH)
        return failure(H5C_ERR_UNSUPPORTED, "its type is nested more than %d deep",
                       DATATYPE_MAX_DEPTH);
    element->type.size = element->stored_size = H5Tget_size(stored);
    if (element->stored_size == 0)
        return failure(H5C_ERR_CORRUPT, "its type has no size");
    int rc = load_class(stored, zone, depth, element);
    if (!rc && element->type.size > UINT32_MAX)
        return failure(H5C_ERR_UNSUPPORTED, "its elements take 4 GiB or more each");
    return rc;
}

int element_type_load(hid_t stored, msgpack_zone *zone, const struct element_type **element)
{
    struct element_type *root = zone_allocate(zone, 1, sizeof *root);
    *element = root;
    return load(stored, zone, 0, root);
}
