#include "client/src/daemon/lessons.h"

#include <errno.h>

#include "client/src/daemon/connection.h"
#include "proto/util/text.h"

/* Each lesson is a path with its NUL, the number of questions, and each with its size in front. */
void lessons_add(h5c_client *client, const char *path, const struct question *questions,
                 size_t n_questions)
{
    struct buffer encoded = {0}, *lessons = &client->lessons;
    n_questions = MIN(n_questions, ASK_MAX_QUESTIONS);
    buffer_append(lessons, path, strlen(path) + 1);
    buffer_append(lessons, &n_questions, sizeof n_questions);
    for (size_t i = 0; i < n_questions; i++) {
        buffer_reset(&encoded);
        question_encode(&encoded, &questions[i]);
        buffer_append(lessons, &encoded.size, sizeof encoded.size);
        buffer_append(lessons, encoded.data, encoded.size);
        lessons->failed |= encoded.failed;
    }
    buffer_deinit(&encoded);
}

/* Returns their end. */
static const char *take_questions(const char *next, struct ask *ask)
{
    memcpy(&ask->n_questions, next, sizeof(size_t));
    next += sizeof(size_t);
    for (struct bytes *question = ask->questions; question < ask->questions + ask->n_questions;
         question++) {
        memcpy(&question->size, next, sizeof(size_t));
        question->data = next + sizeof(size_t);
        next = question->data + question->size;
    }
    return next;
}

/* Returns the descriptor, or -1 if nothing could be kept about the file, or it must not wait. */
static int open_to_learn(h5c_client *client, const char *path, struct expected_stamp *expected)
{
    struct source source = {.client = client};
    struct file_status status;
    if (descriptor_open(client, path, &source.descriptor))
        return -1;
    int fd = -1;
    if (source_identify(&source, path, &status) == H5C_OK) {
        *expected = file_expected_stamp(source.file, source.descriptor->fd);
        if (expected->fingerprint && !(expected->traits & FS_SHORT_OF_ROOM))
            fd = descriptor_surrender(&source.descriptor);
    }
    descriptor_release(source.descriptor);
    node_unref((struct node *)source.file);
    return fd;
}

static void queue_all(h5c_client *client, struct channel *channel, bool is_in_burst)
{
    const struct buffer *lessons = &client->lessons;
    struct ask ask; /* too large to clear */
    ask.multi_file = SINGLE_FILE;
    ask.appetite = (struct appetite){0};
    for (const char *path = lessons->data, *next; path < lessons->data + lessons->size;
         path = next) {
        next = take_questions(text_after(path), &ask);
        int fd = open_to_learn(client, path, &ask.expected);
        if (fd < 0)
            continue;
        struct buffer *out = request_begin(channel, OP_LEARN, 0, ASK_VALUES + 1);
        ask_encode(out, &ask);
        encode_bool(out, is_in_burst);
        channel_give_fd(channel, &fd);
        channel_end(channel);
    }
}

void lessons_send(h5c_client *client, bool is_in_burst)
{
    struct connection *connection;
    if (client->lessons.size > 0 && !client->lessons.failed &&
        connection_acquire(client, USUAL_DAEMON, ONLY_IF_PROMPT, &connection) == H5C_OK) {
        int rc = channel_flush(&connection->channel);
        if (rc == 0) {
            queue_all(client, &connection->channel, is_in_burst);
            rc = channel_flush(&connection->channel);
        }
        bool is_broken = rc && rc != -EAGAIN && rc != -ETOOMANYREFS;
        (is_broken ? connection_discard : connection_release)(client, connection);
    }
    buffer_reset(&client->lessons);
}
