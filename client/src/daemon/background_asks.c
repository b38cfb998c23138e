#include "client/src/daemon/background_asks.h"

#include <errno.h>

#include "client/src/daemon/connection.h"
#include "proto/util/text.h"

/* A saved ask is a path with its NUL, the number of questions, then each one's size and bytes. */
void background_asks_add(h5c_client *client, const char *path, const struct question *questions,
                         size_t n_questions)
{
    struct buffer encoded = {0}, *saved = &client->background_asks;
    n_questions = MIN(n_questions, ASK_MAX_QUESTIONS);
    buffer_append(saved, path, strlen(path) + 1);
    buffer_append(saved, &n_questions, sizeof n_questions);
    for (size_t i = 0; i < n_questions; i++) {
        buffer_reset(&encoded);
        question_encode(&encoded, &questions[i]);
        buffer_append(saved, &encoded.size, sizeof encoded.size);
        buffer_append(saved, encoded.data, encoded.size);
        saved->failed |= encoded.failed;
    }
    buffer_deinit(&encoded);
}

/* Returns where the next ask starts. */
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

/* Returns a descriptor, or -1 if the daemon could cache nothing or must not keep the file open. */
static int open_to_learn(h5c_client *client, const char *path, struct expected_stamp *expected)
{
    struct source source = {.client = client};
    struct file_status status;
    if (descriptor_open(client, path, &source.descriptor))
        return -1;
    int fd = -1;
    if (source_identify(&source, path, &status) == H5C_OK) {
        *expected = file_expected_stamp(source.file, source.descriptor->fd);
        if (expected->fingerprint && !(expected->traits & FS_CLOSE_FIRST))
            fd = descriptor_surrender(&source.descriptor);
    }
    descriptor_release(source.descriptor);
    node_unref((struct node *)source.file);
    return fd;
}

/* Returns how many asks it has queued. */
static size_t queue_all(h5c_client *client, struct channel *channel, enum ask_mode mode)
{
    size_t n = 0;
    const struct buffer *saved = &client->background_asks;
    struct ask ask; /* too large to clear */
    ask.multi_file = SINGLE_FILE;
    ask.mode = mode;
    ask.catalog = (struct catalog_request){0};
    for (const char *path = saved->data, *next; path < saved->data + saved->size; path = next) {
        next = take_questions(text_after(path), &ask);
        int fd = open_to_learn(client, path, &ask.expected);
        if (fd < 0)
            continue;
        ask_encode(request_begin(channel, OP_ASK, 0, ASK_VALUES), &ask);
        channel_give_fd(channel, &fd);
        n += channel_end(channel) == 0;
    }
    return n;
}

static int send_over(struct connection *connection, h5c_client *client, enum ask_mode mode)
{
    int error = -channel_flush(&connection->channel);
    bool has_room = !error && !connection->is_outdated;
    size_t n_asks = has_room ? queue_all(client, &connection->channel, mode) : 0;
    if (n_asks > 0)
        error = -channel_flush(&connection->channel);
    int rc = error && error != EAGAIN && error != ETOOMANYREFS ? H5C_ERR_IO : H5C_OK;
    for (; rc == H5C_OK && mode == ASK_WAIT && n_asks > 0; n_asks--)
        rc = connection_await(connection, monotonic_ns() + client->timeout, &(struct reply){0});
    return rc || has_room ? rc : STATUS_AGAIN;
}

int background_asks_send(h5c_client *client, enum ask_mode mode)
{
    struct connection *connection;
    int rc = H5C_OK;
    if (client->background_asks.size > 0 && !client->background_asks.failed &&
        connection_acquire(client, USUAL_DAEMON, ONLY_IF_PROMPT, &connection) == H5C_OK) {
        rc = send_over(connection, client, mode);
        (rc < 0 ? connection_discard : connection_release)(client, connection);
    }
    buffer_reset(&client->background_asks);
    return rc;
}
