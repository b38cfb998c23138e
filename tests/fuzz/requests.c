/*
 * A reader's bytes, as the daemon and then a worker see them. Each part of the input is one send:
 * how many descriptors ride on it, whether to put a true header before it, and the bytes.
 */
#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/rpc/message.h"
#include "proto/rpc/question.h"
#include "tests/fuzz/fuzz.h"

#define MOST_FDS 3
#define MOST_SENDS 16

static size_t n_fds_in_flight;

static void release_fd(int fd)
{
    CHECK(close(fd) == 0);
    n_fds_in_flight--;
}

static void send_part(int socket, struct bytes part)
{
    size_t n_fds = take_byte(&part) % (MOST_FDS + 1);
    bool framed = take_byte(&part) & 1;
    uint32_t header[2] = {htole32(part.size), htole32(n_fds)};
    struct iovec pieces[] = {{header, framed ? sizeof header : 0}, {(void *)part.data, part.size}};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(MOST_FDS * sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(n_fds * sizeof(int)),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    for (size_t i = 0; i < n_fds; i++)
        memcpy(control.space + CMSG_LEN(i * sizeof(int)), &(int){STDERR_FILENO}, sizeof(int));
    struct msghdr message = {.msg_iov = pieces,
                             .msg_iovlen = LENGTH(pieces),
                             .msg_control = &control,
                             .msg_controllen = n_fds ? CMSG_SPACE(n_fds * sizeof(int)) : 0};
    if (sendmsg(socket, &message, 0) > 0)
        n_fds_in_flight += n_fds;
}

/* What was accepted must say the same after being written and parsed again. */
static void check_round_trip(struct parser *parser, const struct question *question)
{
    struct buffer first = {0}, second = {0};
    struct question again;
    question_encode(&first, question);
    CHECK(question_parse(parser, buffer_bytes(&first), &again) == H5C_OK);
    question_encode(&second, &again);
    CHECK(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    buffer_deinit(&first);
    buffer_deinit(&second);
}

static void take_question(struct bytes encoded)
{
    struct parser parser = {0};
    struct question question;
    encoded = copy_exactly(encoded);
    bool reads_data = question_reads_data(encoded);
    if (question_parse(&parser, encoded, &question) == H5C_OK) {
        /* Or the daemon would cache data. */
        CHECK(reads_data == (question.kind == QUESTION_READ || question.kind == QUESTION_CONVERT));
        CHECK(!question.type || is_number_type(question.type->number));
        CHECK(!question.from || is_number_type(question.from->number));
        check_round_trip(&parser, &question);
    }
    parser_deinit(&parser);
    copy_free(&encoded);
}

static void take_request(struct parser *parser, const struct frame *frame)
{
    struct bytes body = copy_exactly(frame->body);
    touch(frame->fds, frame->n_fds * sizeof *frame->fds);
    struct cursor in = parser_start(parser, body, REQUEST_MAX_VALUES);
    uint64_t operation = decode_uint(&in, UINT64_MAX);
    decode_uint(&in, UINT64_MAX);
    struct ask ask = {0};
    if (operation == OP_ASK)
        ask_decode(&in, &ask);
    CHECK(ask.n_questions <= ASK_MAX_QUESTIONS && ask.multi_file <= SPLIT_FILES);
    for (size_t i = 0; cursor_ok(&in) && i < ask.n_questions; i++)
        take_question(ask.questions[i]);
    copy_free(&body);
}

/* False if the daemon would hang up. */
static bool take_frames(struct channel *channel, struct parser *parser)
{
    int rc;
    while ((rc = channel_receive(channel)) == 0) {
        struct frame frame;
        while ((rc = channel_next(channel, &frame)) > 0)
            take_request(parser, &frame);
        CHECK(channel_stray_fds(channel) <= channel_held_fds(channel));
        CHECK(channel_held_fds(channel) == n_fds_in_flight);
        if (rc < 0)
            return false;
    }
    return rc == -EAGAIN;
}

void fuzz_one(struct bytes input)
{
    int sockets[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
    struct channel channel;
    struct parser parser = {0};
    channel_init(&channel, sockets[0], REQUEST_MAX_BYTES, release_fd);
    for (int i = 0; i < MOST_SENDS && input.size > 0; i++) {
        send_part(sockets[1], take_part(&input));
        if (!take_frames(&channel, &parser))
            break;
    }
    channel_deinit(&channel);
    parser_deinit(&parser);
    close(sockets[1]);
    CHECK(n_fds_in_flight == 0);
}
