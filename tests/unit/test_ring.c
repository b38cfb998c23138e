#include <errno.h>

#include "proto/wire/ring.h"
#include "tests/unit/unit.h"

static struct ring ring;
static char content[RING_BYTES];

TEST(records_keep_their_order_when_positions_wrap_around)
{
    enum {
        N_RECORDS = 2000,
        MOST_BYTES = RING_BYTES / 8
    };
    static size_t sizes[N_RECORDS];
    struct buffer record = {0};
    random_fill(content, sizeof content);
    ring.n_taken = ring.n_written = UINT32_MAX - RING_BYTES;
    for (size_t n_put = 0, n_taken = 0; n_taken < N_RECORDS;) {
        size_t size = 1 + random_below(MOST_BYTES);
        if (n_put < N_RECORDS && random_below(3) &&
            ring_put(&ring, (struct bytes){content + n_put, size})) {
            sizes[n_put++] = size;
        } else if (n_taken < n_put) {
            assert_int_equal(ring_take(&ring, &record), 1);
            assert_int_equal(record.size, sizes[n_taken]);
            assert_memory_equal(record.data, content + n_taken++, record.size);
        }
    }
    assert_int_equal(ring_take(&ring, &record), 0);
    buffer_deinit(&record);
}

TEST(a_full_ring_refuses)
{
    ring.n_taken = ring.n_written = 0;
    assert_false(ring_put(&ring, (struct bytes){content, RING_BYTES}));
    assert_true(ring_put(&ring, (struct bytes){content, RING_BYTES - sizeof(uint32_t)}));
    assert_false(ring_put(&ring, (struct bytes){content, 1}));
}

TEST(a_writer_that_lies_cannot_lead_the_reader_out_of_the_ring)
{
    struct buffer record = {0};
    for (int i = 0; i < 1000; i++) {
        uint32_t size = (uint32_t)random_below(i % 2 ? UINT32_MAX : 2 * RING_BYTES);
        ring.n_taken = (uint32_t)random_bits() & ~3U;
        ring.n_written = ring.n_taken + 1 + (uint32_t)random_below(3 * RING_BYTES);
        memcpy(ring.bytes + ring.n_taken % RING_BYTES, &size, sizeof size);
        bool fits = size > 0 && sizeof size + size <= ring_used(&ring);
        assert_int_equal(ring_take(&ring, &record), fits ? 1 : -EPROTO);
    }
    buffer_deinit(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_keep_their_order_when_positions_wrap_around),
        cmocka_unit_test(a_full_ring_refuses),
        cmocka_unit_test(a_writer_that_lies_cannot_lead_the_reader_out_of_the_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
