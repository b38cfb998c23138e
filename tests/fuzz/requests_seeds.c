#include "proto/rpc/message.h"
#include "proto/rpc/question.h"
#include "tests/fuzz/fuzz.h"

static void add_send(struct buffer *seed, bool has_fd, bool framed, const char *data, size_t size)
{
    buffer_append(seed, (char[]){has_fd, framed}, 2);
    buffer_append(seed, data, size);
    end_part(seed);
}

/* Once whole, and once cut within its header. */
static void save_frame(struct channel *channel)
{
    channel_lend_fd(channel, STDERR_FILENO);
    CHECK(channel_end(channel) == 0);
    struct bytes frame = buffer_bytes(&channel->out);
    struct buffer whole = {0}, cut = {0};
    add_send(&whole, true, true, frame.data + FRAME_HEADER_BYTES, frame.size - FRAME_HEADER_BYTES);
    seed_save(&whole);
    add_send(&cut, true, false, frame.data, 5);
    add_send(&cut, false, false, frame.data + 5, frame.size - 5);
    seed_save(&cut);
    channel_deinit(channel);
}

void seeds_write(void)
{
    const h5c_datatype *number = datatype_number(H5C_FLOAT32, false);
    const h5c_member members[] = {{"a", number, 0, 0}, {"b", number, 4, 0}};
    const h5c_datatype pair = {
        .type_class = H5C_CLASS_COMPOUND, .size = 8, .n_members = 2, .members = members};
    const uint64_t box[] = {0, 1, 4};
    const struct bytes numbers = {(const char *)box, sizeof box};
    const struct question questions[] = {
        {.kind = QUESTION_DESCRIBE, .name = "/a"},
        {.kind = QUESTION_DESCRIBE, .name = "/a", .attribute = "units"},
        {.kind = QUESTION_CHUNKS, .name = "/a", .page = 70000},
        {.kind = QUESTION_READ, .name = "a", .n_selections = 1, .selections = numbers},
        {.kind = QUESTION_READ, .name = "a", .type = &pair, .points = true},
        {.kind = QUESTION_CONVERT, .name = "", .type = number, .from = number, .elements = numbers},
        {.kind = QUESTION_LIST, .name = "/", .order = H5C_ATTRIBUTES, .page = 1},
        {.kind = QUESTION_LINK, .name = "", .link = "a"},
        {.kind = QUESTION_DETAILS, .name = "a", .aspect = ASPECT_SIZES},
        {.kind = QUESTION_WALK, .name = "a", .walk = {WALK_ALL_FLAGS, 1, 2}},
    };
    struct channel channel;
    channel_init(&channel, -1, 0, NULL);
    for (size_t i = 0; i < LENGTH(questions); i++) {
        struct buffer encoded = {0};
        question_encode(&encoded, &questions[i]);
        struct ask ask = {.n_questions = 1, .questions = {buffer_bytes(&encoded)}};
        ask_encode(request_begin(&channel, OP_ASK, i, ASK_VALUES), &ask);
        save_frame(&channel);
        buffer_deinit(&encoded);
    }
    encode_uint(request_begin(&channel, OP_HELLO, 0, 1), PROTOCOL_VERSION);
    save_frame(&channel);
}
