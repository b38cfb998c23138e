/* Collections of the global heap. Whatever their bytes, no object may lie outside them. */
#include "client/src/decode/collection.h"
#include "tests/unit/unit.h"

#define HEADER_BYTES 16
#define MOST_OBJECTS 400

struct sample {
    unsigned length_size;
    char bytes[2 * COLLECTION_MIN_BYTES];
    size_t n_objects, end_of_objects;
    struct heap_object objects[MOST_OBJECTS]; /* object i has the index n_objects - i */
};

static void put(char *at, uint64_t number, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        at[i] = (char)(number >> 8 * i);
}

static void put_header(struct sample *sample, size_t at, uint64_t index, uint64_t size)
{
    put(sample->bytes + at, index, 2);
    put(sample->bytes + at + 8, size, sample->length_size);
}

static struct sample random_sample(void)
{
    struct sample sample = {.length_size = 2U << random_below(3)};
    random_fill(sample.bytes, sizeof sample.bytes);
    memcpy(sample.bytes, "GCOL\1", sizeof "GCOL\1");
    put(sample.bytes + 8, sizeof sample.bytes, sample.length_size);
    size_t at = HEADER_BYTES, n_wanted = 2 + random_below(MOST_OBJECTS - 1);
    while (sample.n_objects < n_wanted && at + HEADER_BYTES <= sizeof sample.bytes) {
        at += HEADER_BYTES;
        size_t size = random_below(MIN(sizeof sample.bytes - at, 100) + 1);
        sample.objects[sample.n_objects++] = (struct heap_object){(uint32_t)at, (uint32_t)size};
        at += roundup(size, 8);
    }
    for (size_t i = 0; i < sample.n_objects; i++)
        put_header(&sample, sample.objects[i].offset - HEADER_BYTES, sample.n_objects - i,
                   sample.objects[i].size);
    if (at + HEADER_BYTES <= sizeof sample.bytes)
        put_header(&sample, at, 0, sizeof sample.bytes - at);
    sample.end_of_objects = at;
    return sample;
}

/* In windows of random sizes, each a copy, so that a sanitizer sees any read past one. */
static int parse(const struct sample *sample, struct collection *collection)
{
    int rc = collection_init(collection, sample->length_size,
                             (struct bytes){sample->bytes, HEADER_BYTES}, sizeof sample->bytes);
    while (rc == H5C_OK && collection->scanned < collection->size) {
        uint32_t before = collection->scanned;
        size_t size = HEADER_BYTES + random_below(500);
        size = MIN(size, collection->size - before);
        char *window = test_malloc(size);
        rc = collection_scan(collection,
                             (struct bytes){memcpy(window, sample->bytes + before, size), size});
        test_free(window);
        assert_true(rc || collection->scanned > before);
    }
    return rc;
}

static int status_of(const struct sample *sample)
{
    struct collection collection;
    int rc = parse(sample, &collection);
    collection_deinit(&collection);
    return rc;
}

TEST(objects_are_found_by_index_and_exact_size)
{
    for (int round = 0; round < 300; round++) {
        struct sample sample = random_sample();
        struct collection collection;
        assert_int_equal(parse(&sample, &collection), H5C_OK);
        for (size_t i = 0; i < sample.n_objects; i++) {
            struct heap_object object = sample.objects[i];
            size_t index = sample.n_objects - i;
            assert_int_equal(collection_find(&collection, index, object.size), object.offset);
            assert_int_equal(collection_find(&collection, index, object.size + 1), 0);
        }
        assert_int_equal(collection_find(&collection, 0, 0), 0);
        assert_int_equal(collection_find(&collection, sample.n_objects + 1, 0), 0);
        collection_deinit(&collection);
    }
}

TEST(what_libhdf5_does_not_write_is_served)
{
    const struct sample sound = random_sample();
    const uint64_t sizes[] = {0, COLLECTION_MIN_BYTES - 8, sizeof sound.bytes - 1,
                              sizeof sound.bytes + 8};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        struct sample resized = sound;
        put(resized.bytes + 8, sizes[i], sound.length_size);
        assert_int_equal(status_of(&resized), STATUS_SERVE);
    }
    /* For the first object: free space that never ends, the next one's index, and too much. */
    const uint64_t headers[][2] = {
        {0, 0}, {sound.n_objects - 1, sound.objects[0].size}, {sound.n_objects, UINT64_MAX}};
    for (size_t i = 0; i < LENGTH(headers); i++) {
        struct sample damaged = sound;
        put_header(&damaged, HEADER_BYTES, headers[i][0], headers[i][1]);
        assert_int_equal(status_of(&damaged), STATUS_SERVE);
    }
}

TEST(damage_never_leads_outside)
{
    size_t n_served = 0;
    for (int round = 0; round < 3000; round++) {
        struct sample sample = random_sample();
        for (uint64_t n = 1 + random_below(4); n > 0; n--)
            sample.bytes[random_below(sample.end_of_objects)] = (char)random_bits();
        struct collection collection;
        int rc = parse(&sample, &collection);
        assert_true(rc == H5C_OK || rc == STATUS_SERVE);
        n_served += rc == STATUS_SERVE;
        for (size_t i = 0; i < collection.objects.count; i++) {
            struct heap_object object = collection.objects.items[i];
            assert_true((uint64_t)object.offset + object.size <= sizeof sample.bytes);
        }
        collection_deinit(&collection);
    }
    assert_true(n_served > 0 && n_served < 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_are_found_by_index_and_exact_size),
        cmocka_unit_test(what_libhdf5_does_not_write_is_served),
        cmocka_unit_test(damage_never_leads_outside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
