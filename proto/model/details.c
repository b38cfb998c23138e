#include "proto/model/details.h"

#define N_NUMBERS(type) (sizeof(type) / sizeof(uint64_t))

static size_t count_facts(enum aspect aspect)
{
    static const size_t counts[ASPECT_ATTRIBUTES + 1] = {
        [ASPECT_FILE] = N_NUMBERS(struct file_facts),
        [ASPECT_HEADER] = N_NUMBERS(struct header_facts),
        [ASPECT_SIZES] = N_NUMBERS(struct size_facts)};
    return counts[aspect];
}

static void encode_facts(struct buffer *out, const void *facts, size_t n)
{
    uint64_t numbers[N_NUMBERS(struct header_facts)];
    encode_uints(out, memcpy(numbers, facts, n * sizeof *numbers), n);
}

static void decode_facts(struct cursor *in, void *facts, size_t n)
{
    struct cursor numbers = decode_array(in);
    for (size_t i = 0; i < n; i++)
        memcpy((uint64_t *)facts + i, &(uint64_t){decode_uint(&numbers, UINT64_MAX)},
               sizeof(uint64_t));
}

void details_encode(struct buffer *out, enum aspect aspect, const struct details *details)
{
    encode_array(out, 4);
    encode_facts(out, &details->header, count_facts(aspect));
    encode_bytes(out, details->type.data, details->type.size);
    encode_text(out, details->comment ? details->comment : "");
    encode_array(out, details->n_members);
    for (size_t i = 0; i < details->n_members; i++) {
        const struct details_member *member = &details->members[i];
        encode_array(out, 4);
        encode_text(out, member->name);
        encode_facts(out, &member->facts, N_NUMBERS(struct member_facts));
        encode_bytes(out, member->value.data, member->value.size);
        encode_bytes(out, member->layout.data, member->layout.size);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(const struct details_member *const *)left)->name,
                  (*(const struct details_member *const *)right)->name);
}

static int compare_orders(const void *left, const void *right)
{
    int64_t a = (int64_t)(*(const struct details_member *const *)left)->facts.order;
    int64_t b = (int64_t)(*(const struct details_member *const *)right)->facts.order;
    return (a > b) - (a < b);
}

/* NULL if two compare as equal. */
static const struct details_member *const *sort_members(struct cursor *in, msgpack_zone *zone,
                                                        const struct details *details,
                                                        int (*compare)(const void *, const void *))
{
    size_t n = details->n_members, size = sizeof(const struct details_member *);
    const struct details_member **sorted = cursor_allocate(in, zone, n, size);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < n; i++)
        sorted[i] = &details->members[i];
    qsort(sorted, n, size, compare);
    for (size_t i = 1; i < n; i++)
        if (compare(&sorted[i - 1], &sorted[i]) == 0)
            return NULL;
    return sorted;
}

int details_parse(struct parser *parser, enum aspect aspect, struct bytes encoded,
                  msgpack_zone *zone, struct details *details)
{
    *details = (struct details){.is_empty = encoded.size == 0};
    if (details->is_empty)
        return H5C_OK;
    struct cursor in = parser_start(parser, encoded, WIRE_MAX_VALUES);
    decode_facts(&in, &details->header, count_facts(aspect));
    details->type = decode_bytes(&in);
    details->comment = decode_text(&in, zone);
    struct cursor list = decode_array(&in);
    struct details_member *members =
        list.left ? cursor_allocate(&in, zone, list.left, sizeof *members) : NULL;
    details->members = members;
    while (members && list.left > 0 && cursor_ok(&in)) {
        struct details_member *member = &members[details->n_members++];
        struct cursor fields = decode_array(&list);
        member->name = decode_text(&fields, zone);
        decode_facts(&fields, &member->facts, N_NUMBERS(struct member_facts));
        member->value = decode_bytes(&fields);
        member->layout = decode_bytes(&fields);
    }
    if (details->n_members > 0 && cursor_ok(&in)) {
        details->by_name = sort_members(&in, zone, details, compare_names);
        details->by_order = sort_members(&in, zone, details, compare_orders);
        details->is_empty = !details->by_name;
    }
    return parser_status(parser);
}
