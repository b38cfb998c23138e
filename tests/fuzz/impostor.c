#include "tests/fuzz/impostor.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "client/src/base/arena.h"
#include "client/src/daemon/locate.h"
#include "client/src/file/stamp_age.h"
#include "client/src/meta/answers.h"
#include "client/src/meta/chunk_index.h"
#include "proto/wire/segment.h"
#include "tests/fuzz/fuzz.h"

#define FILE_BYTES 8192
#define MOST_ANSWERS 256

/* The linker sends the library's calls of these to the wrappers. */
#define WRAPPED(name) __typeof__(name) __wrap_##name, __real_##name
WRAPPED(channel_flush);
WRAPPED(descriptor_open);
WRAPPED(locate_daemon);
WRAPPED(stamp_made_by);
WRAPPED(stat_path);

static const struct bytes *parts;
static struct channel channel = {.socket = -1};
static size_t n_answers;
static bool raw_reply_is_due;

static bool is_numbered(const char *name, char letter)
{
    return name[0] == letter && (!name[1] || (strchr("01", name[1]) && !name[2]));
}

static const char *real_path(const char *path)
{
    static char only_file[32];
    if (!*only_file) {
        char content[FILE_BYTES];
        for (size_t i = 0; i < sizeof content; i++)
            content[i] = (char)i;
        int fd = segment_from_bytes((struct bytes){content, sizeof content});
        CHECK(fd >= 0);
        snprintf(only_file, sizeof only_file, "/proc/self/fd/%d", fd);
    }
    return is_numbered(basename(path), 'f') ? only_file : "";
}

int __wrap_descriptor_open(const h5c_client *client, const char *path,
                           struct descriptor **descriptor)
{
    return __real_descriptor_open(client, real_path(path), descriptor);
}

int __wrap_stat_path(const char *path, enum stat_freshness freshness, struct file_status *status)
{
    return __real_stat_path(real_path(path), freshness, status);
}

int64_t __wrap_stamp_made_by(h5c_client *client, const char *path, const struct file_status *status,
                             unsigned traits)
{
    (void)client, (void)path, (void)status, (void)traits;
    return monotonic_ns() - 2 * STAMP_SETTLE_TIME;
}

int __wrap_locate_daemon(const h5c_client *client, enum site site, bool may_start, int64_t deadline,
                         int *socket, struct sockaddr_un *address)
{
    (void)client, (void)site, (void)may_start, (void)deadline;
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    channel_deinit(&channel);
    channel_init(&channel, ends[0], REQUEST_MAX_BYTES, NULL);
    *socket = ends[1];
    *address = (struct sockaddr_un){0};
    return H5C_OK;
}

/* A page of the wrong length is refused at once, and would hide all that lies behind that check. */
static void fill_page(struct buffer *page, struct bytes encoded_layout, uint64_t number)
{
    struct bytes addresses = parts[PART_ADDRESSES];
    struct parser parser = {0};
    struct arena arena = {0};
    struct layout layout;
    if (layout_parse(&parser, encoded_layout, arena_zone(&arena), &layout) == H5C_OK &&
        layout.storage == H5C_CHUNKED && addresses.size > 0) {
        uint64_t grid[H5C_MAX_RANK], n = layout_chunk_grid(&layout, grid);
        size_t size =
            MIN(n - number * CHUNKS_PER_PAGE, CHUNKS_PER_PAGE) * sizeof(struct chunk_address);
        while (page->size < size)
            buffer_append(page, addresses.data, MIN(addresses.size, size - page->size));
    }
    parser_deinit(&parser);
    arena_free(&arena);
}

static struct answer choose_answer(const struct question *question, struct buffer *page)
{
    bool is_first = strcmp(question->name, "a") == 0;
    if (++n_answers > MOST_ANSWERS || !(is_first || is_numbered(question->name, 'b')))
        return (struct answer){.status = H5C_ERR_NO_DATASET, .body = {"no", 2}};
    struct bytes layout = parts[is_first || question->attribute ? PART_LAYOUT : PART_OTHER_LAYOUT];
    switch (question->kind) {
    case QUESTION_DESCRIBE:
        return (struct answer){.body = layout};
    case QUESTION_CHUNKS:
        fill_page(page, layout, question->page);
        return (struct answer){.body = buffer_bytes(page)};
    case QUESTION_LIST:
        return (struct answer){.body = parts[PART_ENTRIES]};
    default:
        return (struct answer){.body = parts[PART_VALUES]};
    }
}

static void attach(int fd)
{
    CHECK(fd >= 0);
    channel_give_fd(&channel, &fd);
}

static void answer_ask(uint64_t id, struct cursor *arguments)
{
    struct ask ask;
    ask_decode(arguments, &ask);
    CHECK(cursor_ok(arguments));
    struct bytes catalog = parts[PART_WHOLE_CATALOG];
    struct buffer *reply = reply_begin(&channel, id, catalog.size > 0 ? 4 : 2);
    encode_uint(reply, 0);
    encode_array(reply, ask.n_questions);
    for (size_t i = 0; i < ask.n_questions; i++) {
        struct parser parser = {0};
        struct question question;
        struct buffer page = {0};
        CHECK(question_parse(&parser, ask.questions[i], &question) == H5C_OK);
        struct answer answer = choose_answer(&question, &page);
        answer_encode(reply, &answer);
        buffer_deinit(&page);
        parser_deinit(&parser);
    }
    if (catalog.size == 0)
        return;
    bool is_sealed = n_answers % 2;
    encode_uint(reply, is_sealed);
    answer_encode(reply, &(struct answer){.in_segment = is_sealed, .body = catalog});
    if (is_sealed)
        attach(segment_from_bytes(catalog));
}

static void reply_to(struct cursor *request)
{
    uint64_t operation = decode_uint(request, OP_TABLES), id = decode_uint(request, UINT64_MAX);
    if (operation == OP_HELLO) {
        struct buffer *reply = reply_begin(&channel, id, 4);
        encode_uint(reply, PROTOCOL_VERSION);
        encode_uint(reply, 1);
        encode_uint(reply, PROTOCOL_REVISION);
        encode_uint(reply, H5C_HDF5_SERIES);
        attach(segment_writable(COUNTER_PAGE_BYTES));
    } else if (raw_reply_is_due) {
        raw_reply_is_due = false;
        struct bytes raw = parts[PART_RAW_REPLY];
        buffer_append(channel_begin(&channel), raw.data, raw.size);
        attach(segment_from_bytes(parts[PART_LAYOUT]));
    } else if (operation == OP_TABLES) {
        struct buffer *reply = reply_begin(&channel, id, 2);
        encode_uint(reply, 1);
        encode_array(reply, 1);
        encode_array(reply, 2);
        encode_uint(reply, parts[PART_WHOLE_CATALOG].size);
        encode_bool(reply, true);
        attach(segment_from_bytes(parts[PART_WHOLE_CATALOG]));
    } else {
        answer_ask(id, request);
    }
    CHECK(channel_end(&channel) == 0);
}

int __wrap_channel_flush(struct channel *library_end)
{
    int rc = __real_channel_flush(library_end);
    struct parser parser = {0};
    while (channel_receive(&channel) == 0) {
        for (struct frame frame; channel_next(&channel, &frame) > 0;) {
            struct cursor request = parser_start(&parser, frame.body, REQUEST_MAX_VALUES);
            reply_to(&request);
        }
    }
    parser_deinit(&parser);
    __real_channel_flush(&channel);
    return rc;
}

void impostor_start(const struct bytes *input_parts)
{
    parts = input_parts;
    n_answers = 0;
    raw_reply_is_due = parts[PART_RAW_REPLY].size > 0;
}

void impostor_stop(void)
{
    channel_deinit(&channel);
}
