/* A file of the store, on its way into a table: as it is, and as a run with a right checksum. */
#include "h5cconnector.h"
#include "server/store/privacy.h"
#include "server/store/record_table.h"
#include "tests/fuzz/fuzz.h"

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

static void check_run(struct bytes run)
{
    struct bytes catalog = run_to_catalog(run);
    CHECK(catalog.data);
    struct buffer again = {0};
    run_append_catalog(&again, catalog);
    CHECK(again.size <= run.size);

    struct parser parser = {0};
    const struct bytes describe = {"\x92\x00\xc4\x01x", 5};
    struct record record;
    struct answer answer;
    while (run_take(&run, &record)) {
        touch(record.answer.body.data, record.answer.body.size);
        CHECK(catalog_find(catalog, record_key_bytes(&record.key), &answer));
        privacy_classify(&parser, describe, &record.answer);
        for (enum aspect aspect = ASPECT_FILE; aspect <= ASPECT_SIZES; aspect++)
            check_details(&parser, aspect, record.answer.body);
    }
    CHECK(run.size == 0);
    for (run = buffer_bytes(&again); run_take(&run, &record);) {
        CHECK(catalog_find(catalog, record_key_bytes(&record.key), &answer));
        CHECK(answer.status == record.answer.status && answer.status <= 0);
        CHECK(answer.body.size == record.answer.body.size &&
              memcmp(answer.body.data, record.answer.body.data, answer.body.size) == 0);
    }
    parser_deinit(&parser);
    buffer_deinit(&again);
    free((char *)catalog.data);
}

static void check_file(struct bytes content)
{
    struct bytes file = copy_exactly(content), run;
    if (store_format_parse(file, &run) == STORE_FILE_SOUND)
        check_run(run);
    copy_free(&file);
}

void fuzz_one(struct bytes input)
{
    check_file(input);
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
