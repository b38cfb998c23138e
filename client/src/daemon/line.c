#include "client/src/daemon/line.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/util/threads.h"
#include "proto/wire/segment.h"

#define SPIN_TIME (300 * MICROSECOND)
/* A worker that takes longer to start an ask is busy with another's, which may be long or stuck. */
#define PATIENCE (10 * MILLISECOND)

uint64_t socket_identity(int socket)
{
    uint64_t cookie = 0;
    getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

bool line_init(struct line *line, int *socket, int page)
{
    void *mapped = NULL;
    if ((*socket = fd_clear_of_streams(*socket)) < 0 ||
        segment_map_writable(page, sizeof *line->page, &mapped))
        return false;
    *line = (struct line){.page = mapped, .identity = socket_identity(*socket)};
    channel_init(&line->channel, *socket, 0, NULL);
    spinner_init(&line->spinner);
    *socket = -1;
    return true;
}

static bool is_intact(const struct line *line)
{
    return socket_identity(line->channel.socket) == line->identity;
}

void line_abandon(struct line *line)
{
    if (line->page && is_intact(line))
        close(line->channel.socket);
    line->channel.socket = -1;
}

void line_deinit(struct line *line)
{
    if (!line->page)
        return;
    line_abandon(line);
    channel_deinit(&line->channel);
    munmap(line->page, sizeof *line->page);
    buffer_deinit(&line->reply);
    buffer_deinit(&line->kernel_path);
    *line = (struct line){0};
}

static void replace_bytes(struct buffer *buffer, const char *bytes, size_t size)
{
    buffer_reset(buffer);
    buffer_append(buffer, bytes, size);
}

/* The daemon never sees a line's descriptors, so it is told what the kernel calls each file. */
static void find_kernel_path(struct line *line, const struct file *file,
                             const struct descriptor *descriptor)
{
    const char *slash = strrchr(file->path, '/');
    size_t size = strlen(file->path), folder_size = slash ? (size_t)(slash + 1 - file->path) : 0;
    line->named = file->stamp;
    if (descriptor->is_no_link && folder_size > 0 && folder_size == line->plain_folder_size &&
        memcmp(file->path, line->kernel_path.data, folder_size) == 0) {
        replace_bytes(&line->kernel_path, file->path, size);
        return;
    }
    char link[sizeof "/proc/self/fd/2147483647"], target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor->fd);
    ssize_t length = readlink(link, target, sizeof target - 1);
    replace_bytes(&line->kernel_path, target, (size_t)MAX(length, 0));
    bool is_plain = length == (ssize_t)size && memcmp(target, file->path, size) == 0;
    line->plain_folder_size = is_plain ? folder_size : 0;
}

static void encode_ask(struct buffer *out, const struct line *line, const struct ask *ask)
{
    encode_array(out, 2 + ASK_VALUES);
    encode_uint(out, line->last_id);
    encode_bytes(out, line->kernel_path.data, line->kernel_path.size);
    ask_encode(out, ask);
}

/* Leaves the ask in the page, if the worker still has the last ask's descriptor. */
static bool follow_up(struct line *line, const struct ask *ask)
{
    struct line_page *page = line->page;
    struct buffer *encoded = &line->reply;
    if (page->follow_up_state != FOLLOW_UP_OPEN)
        return false;
    buffer_reset(encoded);
    encode_ask(encoded, line, ask);
    if (encoded->failed || encoded->size > sizeof page->follow_up)
        return false;
    memcpy(page->follow_up, encoded->data, encoded->size);
    page->follow_up_size = encoded->size;
    return atomic_compare_exchange_strong(&page->follow_up_state, &(uint32_t){FOLLOW_UP_OPEN},
                                          FOLLOW_UP_ASKED);
}

static bool send_with_descriptor(struct line *line, const struct ask *ask, int fd)
{
    if (line->kernel_path.failed || !is_intact(line))
        return false;
    encode_ask(channel_begin(&line->channel), line, ask);
    channel_lend_fd(&line->channel, fd);
    return channel_end(&line->channel) == 0 && channel_flush(&line->channel) == 0;
}

static bool send_ask(struct line *line, const struct file *file, const struct ask *ask,
                     const struct descriptor *descriptor)
{
    bool is_same_file = stamp_equal(&line->named, &file->stamp);
    if (!is_same_file)
        find_kernel_path(line, file, descriptor);
    line->page->reader_cpu = sched_getcpu();
    line->page->offered_inode = file->stamp.inode;
    line->page->offered = ++line->last_id;
    if (!(is_same_file && follow_up(line, ask)) && !send_with_descriptor(line, ask, descriptor->fd))
        return false;
    line->page->last_sent = line->last_id;
    return true;
}

static bool is_answered(const struct line *line)
{
    return line->page->last_answered == line->last_id;
}

/* False if the line has ended. */
static bool sleep_until(struct line *line, int64_t deadline)
{
    if (!is_intact(line))
        return false;
    line->page->reader_sleeps = true;
    int events = is_answered(line) ? 0 : await_fd(line->channel.socket, POLLIN, deadline);
    line->page->reader_sleeps = false;
    char bytes[16];
    return !events || recv(line->channel.socket, bytes, sizeof bytes, MSG_DONTWAIT) > 0;
}

static int await_reply(struct line *line, const h5c_client *client)
{
    int64_t start = monotonic_ns();
    spinner_start(&line->spinner, SPIN_TIME);
    while (!is_answered(line) && spinner_turn_beside(&line->spinner, line->page->worker_cpu))
        continue;
    while (!is_answered(line)) {
        int64_t now = monotonic_ns();
        bool is_late = now - start >= PATIENCE;
        if (is_late && atomic_exchange(&line->page->offered, 0))
            return H5C_ERR_NO_DAEMON;
        if (now - start > client->timeout)
            return FAIL(H5C_ERR_TIMEOUT, "the daemon did not answer in time");
        if (check_interruption(client))
            return H5C_ERR_INTERRUPTED;
        if (!sleep_until(line, is_late ? now + INTERRUPTION_POLL_TIME : start + PATIENCE) &&
            !is_answered(line))
            return H5C_ERR_NO_DAEMON;
    }
    return H5C_OK;
}

int line_call(struct line *line, const h5c_client *client, const struct file *file,
              const struct ask *ask, const struct descriptor *descriptor)
{
    int rc = send_ask(line, file, ask, descriptor) ? await_reply(line, client) : H5C_ERR_NO_DAEMON;
    size_t size = line->page->reply_size;
    if (rc == H5C_OK)
        replace_bytes(&line->reply, line->page->reply, MIN(size, sizeof line->page->reply));
    return rc ? rc : line->reply.failed ? H5C_ERR_NO_DAEMON : H5C_OK;
}
