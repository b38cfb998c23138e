#include "client/src/daemon/background_asks.h"

#include <errno.h>
#include <sys/file.h>

#include "client/src/daemon/connection.h"
#include "client/src/file/filesystem.h"
#include "client/src/file/open_files.h"
#include "proto/util/text.h"

#define MOST_PARKED_BYTES (256 * KIB) /* for one file */

/* The saved asks about files on servers, by their descriptors. */
static VECTOR(struct buffer) parked;
static h5c_client *parking_client;
static enum ask_mode parked_mode = ASK_BACKGROUND;

/* A saved ask is a path with its NUL, the number of questions, then each one's size and bytes. */
static void save(struct buffer *saved, const char *path, const struct question *questions,
                 size_t n_questions)
{
    struct buffer encoded = {0};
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

/* False if the daemon could cache nothing, or must not keep the file open. */
static bool is_worth_learning(struct source *source, const char *path,
                              struct expected_stamp *expected)
{
    struct file_status status;
    if (source_identify(source, path, &status))
        return false;
    *expected = file_expected_stamp(source->file, source->descriptor->fd);
    node_unref(&source->file->node);
    return expected->fingerprint && !(expected->traits & FS_CLOSE_FIRST);
}

/* Returns a descriptor for the daemon, or -1. With `closing` not -1, that is a copy of it. */
static int open_to_learn(h5c_client *client, const char *path, int closing,
                         struct expected_stamp *expected)
{
    struct source source = {.client = client};
    if (closing >= 0) {
        source.descriptor = &(struct descriptor){.fd = closing};
        return is_worth_learning(&source, path, expected)
                   ? fcntl(closing, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                   : -1;
    }
    if (descriptor_open_briefly(client, path, &source.descriptor))
        return -1;
    int fd =
        is_worth_learning(&source, path, expected) ? descriptor_surrender(&source.descriptor) : -1;
    descriptor_release(source.descriptor);
    return fd;
}

/* Asks to be sent together. */
struct consignment {
    h5c_client *client;
    struct bytes saved;
    enum ask_mode mode;
    int closing; /* the descriptor that they are all about, or -1 */
};

/* Returns how many asks it has queued. */
static size_t queue_all(const struct consignment *asks, struct channel *channel)
{
    size_t n = 0;
    struct ask ask; /* too large to clear */
    ask.multi_file = SINGLE_FILE;
    ask.mode = asks->mode;
    ask.catalog = (struct catalog_request){0};
    for (const char *path = asks->saved.data, *next; path < asks->saved.data + asks->saved.size;
         path = next) {
        next = take_questions(text_after(path), &ask);
        int fd = open_to_learn(asks->client, path, asks->closing, &ask.expected);
        if (fd < 0)
            continue;
        ask_encode(request_begin(channel, OP_ASK, 0, ASK_VALUES), &ask);
        channel_give_fd(channel, &fd);
        n += channel_end(channel) == 0;
    }
    return n;
}

static int send_over(struct connection *connection, const struct consignment *asks)
{
    int error = -channel_flush(&connection->channel);
    bool has_room = !error && !connection->is_outdated;
    size_t n_asks = has_room ? queue_all(asks, &connection->channel) : 0;
    if (n_asks > 0)
        error = -channel_flush(&connection->channel);
    int rc = error && error != EAGAIN && error != ETOOMANYREFS ? H5C_ERR_IO : H5C_OK;
    for (; rc == H5C_OK && asks->mode == ASK_WAIT && n_asks > 0; n_asks--)
        rc = connection_await(connection, monotonic_ns() + asks->client->timeout,
                              &(struct reply){0});
    return rc || has_room ? rc : STATUS_AGAIN;
}

static int send_saved(h5c_client *client, struct buffer *saved, enum ask_mode mode, int closing)
{
    struct connection *connection;
    int rc = H5C_OK;
    if (saved->size > 0 && !saved->failed &&
        connection_acquire(client, USUAL_DAEMON, ONLY_IF_PROMPT, &connection) == H5C_OK) {
        rc = send_over(connection,
                       &(struct consignment){client, buffer_bytes(saved), mode, closing});
        (rc < 0 ? connection_discard : connection_release)(client, connection);
    }
    buffer_reset(saved);
    return rc;
}

/* The unlock takes the place of the one that the close would make. */
static void send_parked(int fd, enum flock_state lock)
{
    if ((size_t)fd >= parked.count || parked.items[fd].size == 0)
        return;
    int error = errno;
    bool is_free = lock == NOT_LOCKED || (lock == LOCKED_ALONE && flock(fd, LOCK_UN) == 0);
    if (send_saved(parking_client, &parked.items[fd], parked_mode, is_free ? fd : -1) < 0)
        parked_mode = ASK_BACKGROUND; /* so that a stuck daemon delays only this close */
    buffer_deinit(&parked.items[fd]);
    errno = error;
}

static bool is_on_server(int fd)
{
    struct file_status status;
    uint64_t volume;
    return stat_fd(fd, STAT_CACHED, &status) == 0 &&
           !filesystem_is_local(filesystem_traits(fd, &status, &volume));
}

void background_asks_add(h5c_client *client, const char *path, int fd,
                         const struct question *questions, size_t n_questions)
{
    if (!is_on_server(fd)) {
        save(&client->background_asks, path, questions, n_questions);
        return;
    }
    while (parked.count <= (size_t)fd && vector_reserve(&parked, 1))
        vector_push(&parked, (struct buffer){0});
    parking_client = client;
    open_files_notice_last_closes(send_parked);
    if ((size_t)fd < parked.count && parked.items[fd].size < MOST_PARKED_BYTES)
        save(&parked.items[fd], path, questions, n_questions);
}

int background_asks_send(h5c_client *client, enum ask_mode mode)
{
    parked_mode = mode == ASK_WAIT ? ASK_WAIT : ASK_BACKGROUND;
    return send_saved(client, &client->background_asks, mode, -1);
}
