#include "client/src/daemon/lessons.h"

#include <errno.h>
#include <fcntl.h>

#include "client/src/daemon/connection.h"
#include "proto/util/text.h"

/* Each lesson is a path with its NUL, the size of the ask's values, and those. */
void lessons_add(const struct source *source, const struct question *questions, size_t n_questions)
{
    struct buffer encoded = {0}, values = {0}, *lessons = &source->client->lessons;
    struct ask ask; /* too large to clear */
    ask.claim = file_claim(source->file);
    ask.spread = SPREAD_SINGLE;
    ask.appetite = (struct appetite){0};
    ask.n_questions = MIN(n_questions, ASK_MAX_QUESTIONS);
    for (size_t i = 0; i < ask.n_questions; i++) {
        size_t start = encoded.size;
        question_encode(&encoded, &questions[i]);
        ask.questions[i].size = encoded.size - start;
    }
    ask_point_into(&ask, &encoded);
    if (!encoded.failed)
        ask_encode(&values, &ask);
    buffer_append(lessons, source->pin->path, strlen(source->pin->path) + 1);
    buffer_append(lessons, &values.size, sizeof values.size);
    buffer_append(lessons, values.data, values.size);
    lessons->failed |= encoded.failed || values.failed;
    buffer_deinit(&encoded);
    buffer_deinit(&values);
}

/* The daemon checks that each descriptor is still of the version that was meant. */
static void queue_all(struct channel *channel, const struct buffer *lessons, bool is_in_burst)
{
    size_t size;
    for (const char *path = lessons->data, *values; path < lessons->data + lessons->size;
         path = values + size) {
        memcpy(&size, text_after(path), sizeof size);
        values = text_after(path) + sizeof size;
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (fd < 0)
            continue;
        struct buffer *out = request_begin(channel, OP_LEARN, 0, ASK_VALUES + 1);
        buffer_append(out, values, size);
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
            queue_all(&connection->channel, &client->lessons, is_in_burst);
            rc = channel_flush(&connection->channel);
        }
        bool is_broken = rc && rc != -EAGAIN && rc != -ETOOMANYREFS;
        (is_broken ? connection_discard : connection_release)(client, connection);
    }
    buffer_reset(&client->lessons);
}
