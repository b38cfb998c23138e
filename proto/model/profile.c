#include "proto/model/profile.h"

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

void profile_encode(struct buffer *out, enum aspect aspect, const struct profile *profile)
{
    encode_array(out, 4);
    encode_facts(out, &profile->header, count_facts(aspect));
    encode_bytes(out, profile->type.data, profile->type.size);
    encode_text(out, profile->comment ? profile->comment : "");
    encode_array(out, profile->n_members);
    for (size_t i = 0; i < profile->n_members; i++) {
        const struct profile_member *member = &profile->members[i];
        encode_array(out, 4);
        encode_text(out, member->name);
        encode_facts(out, &member->facts, N_NUMBERS(struct member_facts));
        encode_bytes(out, member->value.data, member->value.size);
        encode_bytes(out, member->layout.data, member->layout.size);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(const struct profile_member *const *)left)->name,
                  (*(const struct profile_member *const *)right)->name);
}

static int compare_orders(const void *left, const void *right)
{
    int64_t a = (int64_t)(*(const struct profile_member *const *)left)->facts.order;
    int64_t b = (int64_t)(*(const struct profile_member *const *)right)->facts.order;
    return (a > b) - (a < b);
}

/* NULL if two compare as equal. */
static const struct profile_member *const *sort_members(struct cursor *in, msgpack_zone *zone,
                                                        const struct profile *profile,
                                                        int (*compare)(const void *, const void *))
{
    size_t n = profile->n_members, size = sizeof(const struct profile_member *);
    const struct profile_member **sorted = cursor_allocate(in, zone, n, size);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < n; i++)
        sorted[i] = &profile->members[i];
    qsort(sorted, n, size, compare);
    for (size_t i = 1; i < n; i++)
        if (compare(&sorted[i - 1], &sorted[i]) == 0)
            return NULL;
    return sorted;
}

int profile_parse(struct parser *parser, enum aspect aspect, struct bytes encoded,
                  msgpack_zone *zone, struct profile *profile)
{
    *profile = (struct profile){.is_empty = encoded.size == 0};
    if (profile->is_empty)
        return H5C_OK;
    struct cursor in = parser_start(parser, encoded, WIRE_MAX_VALUES);
    decode_facts(&in, &profile->header, count_facts(aspect));
    profile->type = decode_bytes(&in);
    profile->comment = decode_text(&in, zone);
    struct cursor list = decode_array(&in);
    struct profile_member *members =
        list.left ? cursor_allocate(&in, zone, list.left, sizeof *members) : NULL;
    profile->members = members;
    while (members && list.left > 0 && cursor_ok(&in)) {
        struct profile_member *member = &members[profile->n_members++];
        struct cursor fields = decode_array(&list);
        member->name = decode_text(&fields, zone);
        decode_facts(&fields, &member->facts, N_NUMBERS(struct member_facts));
        member->value = decode_bytes(&fields);
        member->layout = decode_bytes(&fields);
    }
    if (profile->n_members > 0 && cursor_ok(&in)) {
        profile->by_name = sort_members(&in, zone, profile, compare_names);
        profile->by_order = sort_members(&in, zone, profile, compare_orders);
        profile->is_empty = !profile->by_name;
    }
    return parser_status(parser);
}
