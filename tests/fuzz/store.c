/* A file of the store, on its way into a table: as it is, and as a batch with a right checksum. */
#include "h5cconnector.h"
#include "proto/wire/segment.h"
#include "server/store/privacy.h"
#include "server/store/record_table.h"
#include "tests/fuzz/fuzz.h"

#define NAME "0123456789abcdef"

static void check_details(struct parser *parser, enum aspect aspect, struct bytes body)
{
    msgpack_zone zone;
    struct details details;
    CHECK(msgpack_zone_init(&zone, KIB));
    if (details_parse(parser, aspect, body, &zone, &details) == H5C_OK && !details.is_empty) {
        touch(details.type.data, details.type.size);
        touch_text(details.comment);
    }
    struct listing listing;
    if (listing_parse(parser, NATIVE_ATTRIBUTES, 0, body, &zone, &listing) == H5C_OK) {
        for (size_t i = 0; listing.by_name && i < listing.n_entries; i++) {
            const struct listed_entry *entry = listing.by_name[i];
            touch_text(entry->basic.name);
            touch(entry->details->value.data, entry->details->value.size);
            const struct attribute_values *values = tools_attribute_values(entry->details->layout);
            if (values)
                touch(values->elements, values->n_elements * values->layout.type->size);
            tools_drop(values);
        }
    }
    msgpack_zone_destroy(&zone);
}

static void check_batch(struct bytes batch)
{
    struct catalog_builder builder = {0};
    struct bytes catalog = batch_to_catalog(batch, &builder);
    CHECK(catalog.data);
    struct buffer again = {0};
    batch_append_catalog(&again, catalog);
    CHECK(again.size <= batch.size);

    struct parser parser = {0};
    const struct bytes describe = {"\x92\x00\xc4\x01x", 5};
    struct record record;
    struct answer answer;
    while (batch_take(&batch, &record)) {
        touch(record.answer.body.data, record.answer.body.size);
        CHECK(catalog_find(catalog, record_key_bytes(&record.key), &answer));
        privacy_classify(&parser, describe, &record.answer);
        for (enum aspect aspect = ASPECT_FILE; aspect <= ASPECT_SIZES; aspect++)
            check_details(&parser, aspect, record.answer.body);
    }
    CHECK(batch.size == 0);
    for (batch = buffer_bytes(&again); batch_take(&batch, &record);) {
        CHECK(catalog_find(catalog, record_key_bytes(&record.key), &answer));
        CHECK(answer.status == record.answer.status && answer.status <= 0);
        CHECK(answer.body.size == record.answer.body.size &&
              memcmp(answer.body.data, record.answer.body.data, answer.body.size) == 0);
    }
    parser_deinit(&parser);
    buffer_deinit(&again);
    buffer_deinit(&builder.bytes);
}

/* Returns whether the file's index leads to the key. */
static bool search(int fd, const struct record_key *key)
{
    struct buffer bucket = {0};
    uint32_t n_buckets = store_format_count_buckets(fd, NAME);
    bool is_sound = n_buckets && store_format_read_bucket(fd, n_buckets, key, &bucket);
    bool is_found = false;
    struct record record;
    for (struct bytes rest = buffer_bytes(&bucket); is_sound && batch_take(&rest, &record);) {
        touch(record.answer.body.data, record.answer.body.size);
        is_found |= memcmp(&record.key, key, sizeof *key) == 0;
    }
    buffer_deinit(&bucket);
    return is_found;
}

static void check_index(struct bytes batch)
{
    struct buffer file = {0};
    struct bytes again;
    CHECK(store_format_build(batch, NAME, &file));
    CHECK(store_format_parse(buffer_bytes(&file), NAME, &again) == STORE_FILE_SOUND);
    CHECK(again.size == batch.size);
    int fd = segment_from_bytes(buffer_bytes(&file));
    for (struct record record; batch_take(&batch, &record);)
        CHECK(search(fd, &record.key));
    close(fd);
    buffer_deinit(&file);
}

static void check_file(struct bytes content)
{
    struct bytes file = copy_exactly(content), batch;
    if (store_format_parse(file, NAME, &batch) == STORE_FILE_SOUND) {
        check_batch(batch);
        check_index(batch);
    }
    copy_free(&file);
}

void fuzz_one(struct bytes input)
{
    check_file(input);
    int fd = segment_from_bytes(input);
    search(fd, &(struct record_key){{0}});
    close(fd);
    if (input.size < STORE_HEADER_BYTES)
        return;
    struct buffer mended = {0};
    buffer_append(&mended, input.data, input.size);
    store_format_header(
        (struct bytes){input.data + STORE_HEADER_BYTES, input.size - STORE_HEADER_BYTES},
        mended.data);
    check_file(buffer_bytes(&mended));
    buffer_deinit(&mended);
}
