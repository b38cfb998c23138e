#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/wire/channel.h"
#include "tests/unit/unit.h"

#define MAX_BODY (300 * KIB)
#define N_FRAMES 60

static struct channel sender, receiver;

static void connect_both(void)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    channel_init(&sender, ends[0], MAX_BODY, NULL);
    channel_init(&receiver, ends[1], MAX_BODY, NULL);
}

static void close_both(void)
{
    channel_deinit(&sender);
    channel_deinit(&receiver);
}

/* A descriptor is known by its file's size. */
static void queue_frame(struct bytes body, size_t n_fds, off_t *next_mark)
{
    buffer_append(channel_begin(&sender), body.data, body.size);
    for (size_t i = 0; i < n_fds; i++) {
        int fd = memfd_create("mark", 0);
        assert_int_equal(ftruncate(fd, (*next_mark)++), 0);
        channel_give_fd(&sender, &fd);
        assert_int_equal(fd, -1);
    }
    assert_int_equal(channel_end(&sender), 0);
}

TEST(frames_arrive_whole_in_order_and_with_their_descriptors)
{
    static char bytes[MAX_BODY + N_FRAMES];
    random_fill(bytes, sizeof bytes);
    size_t sizes[N_FRAMES] = {0}, n_fds[N_FRAMES] = {0}, n_sent = 0, n_received = 0;
    off_t sent_mark = 0, received_mark = 0;
    connect_both();
    while (n_received < N_FRAMES) {
        for (size_t n = random_below(3); n > 0 && n_sent < N_FRAMES; n--, n_sent++) {
            sizes[n_sent] = random_below(random_below(4) ? 50 : MAX_BODY);
            n_fds[n_sent] = n_sent == N_FRAMES / 2 ? 300 : random_below(3); /* over one sendmsg */
            queue_frame((struct bytes){bytes + n_sent, sizes[n_sent]}, n_fds[n_sent], &sent_mark);
        }
        int rc = channel_flush(&sender);
        assert_true(rc == 0 || rc == -EAGAIN);
        rc = channel_receive(&receiver);
        assert_true(rc == 0 || rc == -EAGAIN);
        for (struct frame frame; (rc = channel_next(&receiver, &frame)) == 1; n_received++) {
            assert_int_equal(frame.body.size, sizes[n_received]);
            assert_memory_equal(frame.body.data, bytes + n_received, frame.body.size);
            assert_int_equal(frame.n_fds, n_fds[n_received]);
            for (size_t i = 0; i < frame.n_fds; i++)
                assert_int_equal(lseek(frame.fds[i], 0, SEEK_END), received_mark++);
        }
        assert_int_equal(rc, 0);
    }
    assert_int_equal(channel_held_fds(&sender) + channel_held_fds(&receiver), 0);
    close_both();
}

static int next_after(const char header[FRAME_HEADER_BYTES])
{
    connect_both();
    assert_int_equal(write(sender.socket, header, FRAME_HEADER_BYTES), FRAME_HEADER_BYTES);
    assert_int_equal(channel_receive(&receiver), 0);
    int rc = channel_next(&receiver, &(struct frame){0});
    close_both();
    return rc;
}

TEST(a_header_is_checked_before_its_body_comes)
{
    assert_int_equal(next_after("\0\0\0\0\0\0\0\0"), 1);
    assert_int_equal(next_after("\1\0\0\0\0\0\0\0"), 0);
    assert_int_equal(next_after("\0\0\0\1\0\0\0\0"), -EMSGSIZE);
    assert_int_equal(next_after("\0\0\0\0\1\0\0\0"), -EPROTO);
}

TEST(a_failed_frame_is_taken_back)
{
    connect_both();
    buffer_reserve(channel_begin(&sender), SIZE_MAX);
    assert_int_equal(channel_end(&sender), -ENOMEM);
    queue_frame((struct bytes){"x", 1}, 0, NULL);
    assert_int_equal(channel_unsent(&sender), FRAME_HEADER_BYTES + 1);
    channel_deinit(&sender);
    assert_int_equal(channel_receive(&receiver), -ECONNRESET);
    close_both();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_arrive_whole_in_order_and_with_their_descriptors),
        cmocka_unit_test(a_header_is_checked_before_its_body_comes),
        cmocka_unit_test(a_failed_frame_is_taken_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
