#include "proto/model/layout.h"
#include "proto/rpc/question.h"
#include "proto/wire/segment.h"
#include "server/store/privacy.h"
#include "server/store/record_table.h"
#include "server/store/write_queue.h"
#include "tests/unit/unit.h"

#define NAME "0123456789abcdef"

/* A file as the first release wrote it. Every later release must read it, and find its records by
 * these stamps. */
static const char image[] = "H5CSTORE"
                            "\x01\x00\x00\x00\x30\x00\x00\x00\x86\x0c\xa5\x1d\xc0\x72\x93\x8e"
                            "\x22\xec\x07\x2d\x74\x71\xda\x50\xca\x7d\xf8\x3c\x35\xf5\xd1\x9a"
                            "\x04\x00\x00\x00\x00\x93\x01\x60\x02"
                            "\xa4\xe9\x0e\xf4\x19\x46\x78\x9f\xeb\x06\x54\xb5\x0f\x7b\xaa\x68"
                            "\x02\x00\x00\x00\xfb\x6e\x6f";
static const struct bytes whole_image = {image, sizeof image - 1};
static const struct expected_stamp version = {.stamp = {1, 2, 3, 4, 5, 0}, .fingerprint = 7};
static const struct bytes describe_x = {"\x92\x00\xc4\x01x", 5},
                          describe_y = {"\x92\x00\xc4\x01y", 5};
static const struct answer group = {.body = {"\x93\x01\x60\x02", 4}};
static const struct answer missing = {.status = H5C_ERR_NO_DATASET, .body = {"no", 2}};

static void assert_has(struct bytes catalog, struct bytes question, const struct answer *expected)
{
    struct record_key key = record_key_of(&version, question);
    struct answer answer;
    assert_true(catalog_find(catalog, record_key_bytes(&key), &answer));
    assert_int_equal(answer.status, expected->status);
    assert_int_equal(answer.body.size, expected->body.size);
    assert_memory_equal(answer.body.data, expected->body.data, answer.body.size);
}

TEST(version_1_is_read_and_written)
{
    struct bytes batch;
    assert_int_equal(store_format_parse(whole_image, NAME, &batch), STORE_FILE_SOUND);
    struct catalog_builder builder = {0};
    struct bytes catalog = batch_to_catalog(batch, &builder);
    assert_has(catalog, describe_x, &group);
    assert_has(catalog, describe_y, &missing);

    struct buffer again = {0};
    char header[STORE_HEADER_BYTES];
    batch_append_catalog(&again, catalog);
    store_format_header(buffer_bytes(&again), header);
    assert_int_equal(again.size, batch.size);
    assert_memory_equal(again.data, batch.data, batch.size);
    assert_memory_equal(header, image, sizeof header);
    buffer_deinit(&again);
    buffer_deinit(&builder.bytes);
}

TEST(every_cut_and_every_flipped_bit_is_noticed)
{
    struct bytes batch;
    for (size_t size = 0; size < whole_image.size; size++)
        assert_int_equal(store_format_parse((struct bytes){image, size}, NAME, &batch),
                         STORE_FILE_DAMAGED);
    for (size_t bit = 0; bit < 8 * whole_image.size; bit++) {
        char copy[sizeof image];
        memcpy(copy, image, sizeof image);
        copy[bit / 8] = (char)(copy[bit / 8] ^ 1 << bit % 8);
        bool is_in_version = bit / 8 >= 8 && bit / 8 < 12;
        assert_int_equal(store_format_parse((struct bytes){copy, whole_image.size}, NAME, &batch),
                         is_in_version ? STORE_FILE_FOREIGN : STORE_FILE_DAMAGED);
    }
}

TEST(a_key_depends_on_all_but_the_device)
{
    struct record_key key = record_key_of(&version, describe_x);
    struct expected_stamp other;
    uint64_t *fields[] = {&other.stamp.device, &other.stamp.inode, &other.stamp.size,
                          &other.stamp.mtime,  &other.stamp.ctime, &other.stamp.mount,
                          &other.fingerprint};
    for (size_t i = 0; i < LENGTH(fields); i++) {
        other = version;
        ++*fields[i];
        struct record_key its = record_key_of(&other, describe_x);
        assert_int_equal(memcmp(&key, &its, sizeof key) == 0, i == 0);
    }
    assert_int_not_equal(record_fingerprint(describe_x, 0), record_fingerprint(describe_y, 0));
    assert_int_not_equal(record_fingerprint(describe_x, 0), record_fingerprint(describe_x, 1));
}

TEST(a_table_has_each_key_once)
{
    struct buffer batch = {0}, again = {0};
    for (int i = 0; i < 3000; i++) {
        struct record record = {.answer = group};
        memcpy(&record.key, &(int){i % 1000}, sizeof i);
        batch_append(&batch, &record);
    }
    struct record_table *table = record_table_new(buffer_bytes(&batch), true);
    batch_append_catalog(&again, table->content);
    assert_int_equal(again.size, batch.size / 3);
    assert_memory_equal(again.data, batch.data, again.size);

    struct bytes rest = buffer_bytes(&batch);
    size_t each = RECORD_HEADER_BYTES + group.body.size;
    assert_int_equal(batch_take_front(&rest, 3 * each - 1).size, 2 * each);
    assert_int_equal(rest.size, batch.size - 2 * each);
    record_table_free(table);
    buffer_deinit(&batch);
    buffer_deinit(&again);
}

static bool has_sound_bucket(struct bytes file, const char *name, struct buffer *bucket)
{
    int fd = segment_from_bytes(file);
    uint32_t n_buckets = store_format_count_buckets(fd, name);
    bool has =
        n_buckets && store_format_read_bucket(fd, n_buckets, &(struct record_key){0}, bucket);
    close(fd);
    return has;
}

TEST(a_search_gives_what_was_written_or_nothing)
{
    struct buffer batch = {0}, file = {0}, bucket = {0};
    batch_append(&batch, &(struct record){.answer = group});
    assert_true(store_format_build(buffer_bytes(&batch), NAME, &file));
    assert_true(has_sound_bucket(buffer_bytes(&file), NAME, &bucket));
    assert_false(has_sound_bucket(buffer_bytes(&file), "that of another file", &bucket));
    assert_false(has_sound_bucket(whole_image, NAME, &bucket));
    for (size_t size = 0; size < file.size; size++)
        assert_false(has_sound_bucket((struct bytes){file.data, size}, NAME, &bucket));
    for (size_t bit = 0; bit < 8 * file.size; bit++) {
        file.data[bit / 8] = (char)(file.data[bit / 8] ^ 1 << bit % 8);
        if (has_sound_bucket(buffer_bytes(&file), NAME, &bucket)) {
            assert_int_equal(bucket.size, batch.size);
            assert_memory_equal(bucket.data, batch.data, batch.size);
        }
        file.data[bit / 8] = (char)(file.data[bit / 8] ^ 1 << bit % 8);
    }
    buffer_deinit(&batch);
    buffer_deinit(&file);
    buffer_deinit(&bucket);
}

TEST(a_full_file_has_room_for_its_index)
{
    static char body[STORE_FILE_MAX_BYTES];
    for (size_t size = 8 * KIB; size <= STORE_FILE_MAX_BYTES; size *= 2) {
        struct buffer batch = {0}, file = {0};
        struct bytes largest = {body, store_format_room(size) - RECORD_HEADER_BYTES};
        batch_append(&batch, &(struct record){.answer.body = largest});
        assert_true(store_format_build(buffer_bytes(&batch), NAME, &file));
        assert_in_range(file.size, size - 32, size);
        buffer_deinit(&batch);
        buffer_deinit(&file);
    }
}

TEST(the_write_queue_is_bounded_and_marks_what_is_tied_to_a_mount)
{
    struct buffer queue = {0};
    struct expected_stamp pinned = version;
    pinned.stamp.mount = 9;
    assert_true(write_queue_append(&queue, &version, describe_x, &group, KIB));
    assert_true(write_queue_append(&queue, &pinned, describe_y, &missing, KIB));
    assert_false(write_queue_append(&queue, &version, describe_x, &group, queue.size + 1));
    struct bytes rest = buffer_bytes(&queue);
    struct queued_record entry;
    assert_true(write_queue_take(&rest, &entry) && entry.lasts);
    assert_true(write_queue_take(&rest, &entry) && !entry.lasts);
    assert_int_equal(entry.record.answer.status, missing.status);
    assert_memory_equal(entry.question.data, describe_y.data, describe_y.size);
    assert_false(write_queue_take(&rest, &entry));
    buffer_deinit(&queue);
}

static enum disclosure classify(struct question question, struct answer answer)
{
    struct buffer encoded = {0};
    struct parser parser = {0};
    question.name = "x";
    question_encode(&encoded, &question);
    enum disclosure disclosure = privacy_classify(&parser, buffer_bytes(&encoded), &answer);
    parser_deinit(&parser);
    buffer_deinit(&encoded);
    return disclosure;
}

TEST(only_what_is_known_to_be_plain_is_plain)
{
    const struct question describe = {.kind = QUESTION_DESCRIBE};
    const struct answer elsewhere = {.body = {"\x93\x03\xc4\x01\x66\xc4\x01n", 8}};
    assert_int_equal(classify(describe, group), DISCLOSES_PLACES);
    assert_int_equal(classify(describe, elsewhere), DISCLOSES_CONTENTS);
    assert_int_equal(classify(describe, missing), DISCLOSES_CONTENTS);
    assert_int_equal(classify((struct question){.attribute = "a"}, group), DISCLOSES_CONTENTS);
    assert_int_equal(classify((struct question){.kind = QUESTION_LIST}, group), DISCLOSES_CONTENTS);
    assert_int_equal(classify((struct question){.kind = QUESTION_WALK},
                              (struct answer){.body = {"\x92\0\xc4\0", 4}}),
                     DISCLOSES_CONTENTS);
    assert_int_equal(classify((struct question){.kind = QUESTION_READ}, group), NOT_FOR_DISK);
    assert_int_equal(classify(describe, (struct answer){.body = {"junk", 4}}), NOT_FOR_DISK);
    assert_int_equal(classify(describe, (struct answer){.status = H5C_ERR_UNSUPPORTED}),
                     NOT_FOR_DISK);
}

/* The numbers are known by their places, so a field may only ever be added at the end. */
TEST(stored_details_keep_their_meaning)
{
    struct buffer body = {0};
    struct parser parser = {0};
    msgpack_zone *zone = msgpack_zone_new(KIB);
    const size_t n_numbers[] = {[ASPECT_FILE] = 11, [ASPECT_HEADER] = 32, [ASPECT_SIZES] = 5};
    struct details read[LENGTH(n_numbers)];
    for (enum aspect aspect = ASPECT_FILE; aspect <= ASPECT_SIZES; aspect++) {
        buffer_reset(&body);
        encode_array(&body, 4);
        encode_array(&body, n_numbers[aspect]);
        for (size_t i = 0; i < n_numbers[aspect]; i++)
            encode_uint(&body, i);
        buffer_append(&body, "\xc4\x00\xc4\x00\x90", 5);
        assert_int_equal(details_parse(&parser, aspect, buffer_bytes(&body), zone, &read[aspect]),
                         H5C_OK);
        assert_int_equal(classify((struct question){QUESTION_DETAILS, .aspect = aspect},
                                  (struct answer){.body = buffer_bytes(&body)}),
                         DISCLOSES_PLACES);
    }
    const struct header_facts *header = &read[ASPECT_HEADER].header;
    assert_int_equal(read[ASPECT_FILE].file.superblock_version, 10);
    assert_int_equal(header->has_plain_properties, 22);
    assert_int_equal(header->dataset.named_type, 27);
    assert_int_equal(header->group.expected_name_length, 31);
    assert_int_equal(read[ASPECT_SIZES].sizes.storage, 4);

    buffer_reset(&body);
    details_encode(&body, ASPECT_HEADER, &(struct details){.comment = "private"});
    assert_int_equal(classify((struct question){QUESTION_DETAILS, .aspect = ASPECT_HEADER},
                              (struct answer){.body = buffer_bytes(&body)}),
                     DISCLOSES_CONTENTS);
    msgpack_zone_free(zone);
    parser_deinit(&parser);
    buffer_deinit(&body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_is_read_and_written),
        cmocka_unit_test(every_cut_and_every_flipped_bit_is_noticed),
        cmocka_unit_test(a_key_depends_on_all_but_the_device),
        cmocka_unit_test(a_table_has_each_key_once),
        cmocka_unit_test(a_search_gives_what_was_written_or_nothing),
        cmocka_unit_test(a_full_file_has_room_for_its_index),
        cmocka_unit_test(the_write_queue_is_bounded_and_marks_what_is_tied_to_a_mount),
        cmocka_unit_test(only_what_is_known_to_be_plain_is_plain),
        cmocka_unit_test(stored_details_keep_their_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
