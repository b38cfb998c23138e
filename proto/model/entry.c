#include "proto/model/entry.h"

void entry_encode(struct buffer *out, const struct listed_entry *entry)
{
    const h5c_entry *basic = &entry->basic;
    const struct entry_details *details = entry->details;
    if (basic->link == H5C_HARD_LINK && !details) {
        encode_text(out, basic->name);
        return;
    }
    encode_array(out, details ? 10 : 4);
    encode_text(out, basic->name);
    encode_uint(out, basic->link);
    encode_text(out, basic->target);
    encode_text(out, basic->target_file);
    if (!details)
        return;
    encode_bool(out, details->has_order);
    encode_uint(out, details->order);
    encode_uint(out, details->encoding);
    encode_uint(out, details->size);
    encode_bytes(out, details->value.data, details->value.size);
    encode_bytes(out, details->layout.data, details->layout.size);
}

void listing_begin(struct buffer *out, uint64_t n_in_all, size_t n_entries)
{
    encode_array(out, 2);
    encode_uint(out, n_in_all);
    encode_array(out, n_entries);
}

static void decode_entry(struct cursor *in, bool has_details, msgpack_zone *zone,
                         struct listed_entry *entry)
{
    if (!has_details && !cursor_next_is(in, MSGPACK_OBJECT_ARRAY)) {
        entry->basic = (h5c_entry){decode_text(in, zone), H5C_HARD_LINK, "", ""};
        return;
    }
    struct cursor fields = decode_array(in);
    entry->basic.name = decode_text(&fields, zone);
    entry->basic.link = (h5c_link)decode_uint(&fields, H5C_USER_LINK);
    entry->basic.target = decode_text(&fields, zone);
    entry->basic.target_file = decode_text(&fields, zone);
    struct entry_details *details =
        has_details ? cursor_allocate(in, zone, 1, sizeof *details) : NULL;
    if (!(entry->details = details))
        return;
    details->has_order = decode_bool(&fields);
    details->order = decode_uint(&fields, UINT64_MAX);
    details->encoding = decode_uint(&fields, UINT64_MAX);
    details->size = decode_uint(&fields, UINT64_MAX);
    details->value = decode_copy(&fields, zone);
    details->layout = decode_copy(&fields, zone);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(const struct listed_entry *const *)left)->basic.name,
                  (*(const struct listed_entry *const *)right)->basic.name);
}

static int compare_orders(const void *left, const void *right)
{
    int64_t a = (int64_t)(*(const struct listed_entry *const *)left)->details->order;
    int64_t b = (int64_t)(*(const struct listed_entry *const *)right)->details->order;
    return (a > b) - (a < b);
}

/* Returns NULL if two entries compare as equal. */
static const struct listed_entry *const *sort_entries(struct cursor *in, msgpack_zone *zone,
                                                      const struct listing *listing,
                                                      int (*compare)(const void *, const void *))
{
    size_t n = listing->n_entries, size = sizeof(const struct listed_entry *);
    const struct listed_entry **sorted = cursor_allocate(in, zone, n + 1, size);
    if (!sorted)
        return NULL;
    for (size_t i = 0; i < n; i++)
        sorted[i] = &listing->entries[i];
    qsort(sorted, n, size, compare);
    for (size_t i = 1; i < n; i++)
        if (compare(&sorted[i - 1], &sorted[i]) == 0)
            return NULL;
    return sorted;
}

int listing_parse(struct parser *parser, h5c_order order, uint64_t page, struct bytes encoded,
                  msgpack_zone *zone, struct listing *listing)
{
    bool is_native = order_is_native(order);
    struct cursor in = parser_start(parser, encoded, WIRE_MAX_VALUES);
    uint64_t n_in_all = decode_uint(&in, is_native ? NATIVE_MAX_ENTRIES : UINT64_MAX);
    uint64_t n_left = n_in_all - MIN(page * ENTRIES_PER_PAGE, n_in_all);
    struct cursor list = decode_array(&in);
    size_t n = list.left;
    bool is_whole =
        cursor_require(&in, n == (is_native ? n_in_all : MIN(n_left, ENTRIES_PER_PAGE)));
    struct listed_entry *entries =
        is_whole ? cursor_allocate(&in, zone, n + 1, sizeof *entries) : NULL;
    *listing = (struct listing){.n_in_all = n_in_all, .n_entries = n, .entries = entries};
    for (size_t i = 0; entries && i < n; i++)
        decode_entry(&list, is_native, zone, &entries[i]);
    if (is_native && entries && cursor_ok(&in)) {
        listing->by_name = sort_entries(&in, zone, listing, compare_names);
        listing->by_order = sort_entries(&in, zone, listing, compare_orders);
    }
    return parser_status(parser);
}

const struct listed_entry *listing_find(const struct listing *listing, const char *name)
{
    const struct listed_entry *wanted = &(struct listed_entry){.basic.name = name};
    const struct listed_entry *const *found =
        bsearch(&wanted, listing->by_name, listing->n_entries, sizeof(const struct listed_entry *),
                compare_names);
    return found ? *found : NULL;
}
