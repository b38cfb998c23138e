
#include "proto/model/entry.h"
#include "proto/model/layout.h"
#include "proto/model/values.h"
#include "proto/rpc/catalog.h"
#include "proto/rpc/question.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/impostor.h"

#define N_ELEMENTS 12
#define NUMBERS(...) ((const uint64_t[]){__VA_ARGS__})
#define REGION(kind, ...)                                                                          \
    ((struct region){kind, 2, LENGTH(NUMBERS(__VA_ARGS__)), NUMBERS(__VA_ARGS__)})

static const uint64_t shape[] = {3, 4}, chunk_shape[] = {2, 3};
static struct buffer parts[N_PARTS];

static struct layout dataset(const h5c_datatype *type, h5c_storage storage)
{
    return (struct layout){
        .storage = storage, .type = type, .rank = 2, .shape = shape, .max_shape = shape};
}

static struct layout chunked(const h5c_datatype *type)
{
    static const uint32_t element_size = 4;
    static const h5c_filter shuffle = {2, "shuffle", 1, &element_size};
    struct layout layout = dataset(type, H5C_CHUNKED);
    layout.chunk_shape = chunk_shape;
    layout.n_filters = 1;
    layout.filters = &shuffle;
    return layout;
}

/* Adds the common parts to those that the caller has written. */
static void save(struct layout layout)
{
    const h5c_datatype *number = datatype_number(H5C_INT32, true);
    struct layout other = chunked(number);
    const struct chunk_address addresses[] = {
        {64, 6 * (layout.type ? layout.type : number)->size, 0}, {0}};
    buffer_append(&parts[PART_CHOICES], "\0\0\0\0\0\2\0\0\3\2\4\1\2\3\4\5\6\7\0\2\0\0\1\0\0\1", 26);
    layout_encode(&parts[PART_LAYOUT], &layout);
    layout_encode(&parts[PART_OTHER_LAYOUT], &other);
    buffer_append(&parts[PART_ADDRESSES], addresses, sizeof addresses);
    struct buffer seed = {0};
    for (size_t i = 0; i < N_PARTS; i++) {
        buffer_append(&seed, parts[i].data, parts[i].size);
        end_part(&seed);
        buffer_deinit(&parts[i]);
    }
    seed_save(&seed);
}

/* The first element starts with `length`, and owns the heap. The others are zeros. */
static void write_values(struct buffer *values, const h5c_datatype *type, uint64_t length,
                         struct bytes heap)
{
    buffer_append(values, &length, sizeof length);
    while (values->size < N_ELEMENTS * type->size)
        buffer_append(values, "", 1);
    buffer_append(values, heap.data, heap.size);
}

static void save_type(const h5c_datatype *type, uint64_t length, struct bytes heap)
{
    struct buffer values = {0};
    write_values(&values, type, length, heap);
    struct layout layout = dataset(type, H5C_COMPACT);
    layout.compact = buffer_bytes(&values);
    save(layout);
    buffer_append(&parts[PART_CHOICES], (char[]){1, H5C_FLOAT16}, 2); /* as an attribute */
    save(layout);
    buffer_deinit(&values);

    layout = chunked(type);
    layout.served_because = "so";
    write_values(&parts[PART_VALUES], type, length, heap);
    save(layout);
    if (!type->has_pointers) {
        save(dataset(type, H5C_CONTIGUOUS));
        save(chunked(type));
    }
}

static void save_types(void)
{
    const h5c_datatype *number = datatype_number(H5C_INT16, true);
    const h5c_datatype *real = datatype_number(H5C_FLOAT64, true);
    const h5c_datatype string = {.type_class = H5C_CLASS_STRING, .size = 8, .has_pointers = true};
    const h5c_member names[] = {{"off", NULL, 0, 0}, {"on", NULL, 0, 1}};
    const h5c_member mixed[] = {{"s", &string, 0, 0}, {"n", number, 8, 0}};
    const h5c_member plain[] = {{"n", number, 0, 0}, {"r", real, 3, 0}};
    const h5c_datatype types[] = {
        *number,
        *real,
        {.type_class = H5C_CLASS_BITFIELD, .size = 2},
        {.type_class = H5C_CLASS_ENUM, .size = 2, .base = number, .n_members = 2, .members = names},
        {.type_class = H5C_CLASS_COMPLEX, .size = 16, .base = real},
        {.type_class = H5C_CLASS_OPAQUE, .size = 3, .tag = "tag"},
        {.type_class = H5C_CLASS_FIXED_STRING, .size = 5, .padding = H5C_SPACE_PADDED},
        {.type_class = H5C_CLASS_COMPOUND, .size = 12, .n_members = 2, .members = plain},
        {.type_class = H5C_CLASS_ARRAY, .size = 6, .base = number, .rank = 1, .shape = shape},
    };
    for (size_t i = 0; i < LENGTH(types); i++)
        save_type(&types[i], 0, (struct bytes){0});

    const h5c_datatype with_pointers[] = {
        string,
        {.type_class = H5C_CLASS_COMPOUND,
         .size = 10,
         .has_pointers = true,
         .n_members = 2,
         .members = mixed},
        {.type_class = H5C_CLASS_ARRAY,
         .size = 24,
         .has_pointers = true,
         .base = &string,
         .rank = 1,
         .shape = shape},
    };
    for (size_t i = 0; i < LENGTH(with_pointers); i++)
        save_type(&with_pointers[i], 3, (struct bytes){"abc", 4});
    save_type(
        &(h5c_datatype){
            .type_class = H5C_CLASS_SEQUENCE, .size = 16, .has_pointers = true, .base = number},
        2, (struct bytes){"abcd", 4});
    struct buffer heap = {0};
    reference_encode(&heap, &(h5c_reference){"/b", "f", "x", H5C_REGION_BLOCKS, 1, 1, shape});
    save_type(&(h5c_datatype){.type_class = H5C_CLASS_REFERENCE, .size = 8, .has_pointers = true},
              heap.size, buffer_bytes(&heap));
    buffer_deinit(&heap);
}

static void save_other_files(const h5c_datatype *type)
{
    const struct region all = {.kind = REGION_ALL};
    const struct region growing = REGION(REGION_REGULAR, 0, 1, UNLIMITED, 1, 0, 1, 1, 4);
    const struct mapping mappings[] = {
        {"f0", "b", REGION(REGION_REGULAR, 0, 1, 1, 3, 0, 1, 1, 4), all},
        {".", "b", REGION(REGION_REGULAR, 0, 2, 2, 1, 1, 2, 2, 1),
         REGION(REGION_REGULAR, 1, 1, 1, 1, 0, 1, 4, 1)},
        {"f", "b", REGION(REGION_BLOCKS, 0, 0, 0, 1, 1, 1, 2, 2),
         REGION(REGION_BLOCKS, 0, 0, 1, 2)},
        {"f", "b", growing, growing},
        {"f%b", "b%b", REGION(REGION_REGULAR, 0, 3, UNLIMITED, 3, 0, 1, 1, 4), all},
    };
    struct layout layout = dataset(type, H5C_VIRTUAL);
    layout.fill = (struct bytes){"fill", 4};
    for (size_t i = 0; i < LENGTH(mappings); i++) {
        layout.mappings = &mappings[i];
        for (layout.n_mappings = 1; layout.n_mappings <= MIN(2, LENGTH(mappings) - i);
             layout.n_mappings++)
            save(layout);
    }
    const struct stretch stretches[] = {{"f0", 5, 7}, {"f1", 8180, UNLIMITED}};
    layout = dataset(type, H5C_EXTERNAL);
    layout.stretches = stretches;
    layout.n_stretches = LENGTH(stretches);
    layout.stored_size = type->size;
    save(layout);
    save((struct layout){.kind = KIND_ELSEWHERE, .other_file = "/f1", .other_name = "b"});
}

static void save_listing(void)
{
    struct buffer *page = &parts[PART_ENTRIES];
    encode_array(page, 2);
    encode_uint(page, 2);
    encode_array(page, 2);
    entry_encode(page, &(struct listed_entry){.basic = {"a", H5C_HARD_LINK, "", ""}});
    entry_encode(page, &(struct listed_entry){.basic = {"b", H5C_EXTERNAL_LINK, "b", "f"}});
    save((struct layout){.kind = H5C_GROUP, .n_links = 2});
}

static void save_catalog(struct layout layout)
{
    struct buffer question = {0}, body = {0};
    question_encode(&question, &(struct question){.name = "a"});
    layout_encode(&body, &layout);
    struct catalog_builder builder = {0};
    catalog_append(&builder, buffer_bytes(&question),
                   &(struct answer){.body = buffer_bytes(&body)});
    struct bytes catalog = catalog_finish(&builder);
    buffer_append(&parts[PART_WHOLE_CATALOG], catalog.data, catalog.size);
    buffer_deinit(&builder.bytes);
    save(layout);
    buffer_deinit(&question);
    buffer_deinit(&body);
}

static void save_raw_reply(struct layout layout, int status, bool in_segment)
{
    struct buffer body = {0}, *reply = &parts[PART_RAW_REPLY];
    layout_encode(&body, &layout);
    encode_array(reply, 4);
    encode_uint(reply, 0);
    encode_int(reply, H5C_OK);
    encode_uint(reply, REPLY_OPENED);
    encode_array(reply, 1);
    answer_encode(reply, &(struct answer){status, in_segment, buffer_bytes(&body)});
    save(layout);
    buffer_deinit(&body);
}

/* With so many chunks, the library asks for single ones and for no page. */
static void save_sparse_grid(const h5c_datatype *type)
{
    struct layout layout = chunked(type);
    layout.shape = layout.max_shape = NUMBERS(1 << 20, 4);
    save(layout);
}

void seeds_write(void)
{
    const h5c_datatype *number = datatype_number(H5C_INT32, false);
    save_types();
    save_other_files(number);
    save_listing();
    save_sparse_grid(number);
    save_catalog(chunked(number));
    save_raw_reply(chunked(number), H5C_OK, false);
    save_raw_reply(chunked(number), H5C_OK, true);
    save_raw_reply(chunked(number), H5C_ERR_CORRUPT, false);
}
