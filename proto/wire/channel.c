#include "proto/wire/channel.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define FDS_PER_SEND 253 /* the kernel's SCM_MAX_FD */
#define RECEIVE_BYTES (16 * KIB)

union fd_control {
    struct cmsghdr header;
    char space[CMSG_SPACE(FDS_PER_SEND * sizeof(int))];
};

static void release(const struct channel *channel, int fd)
{
    if (fd >= 0 && channel->release_fd)
        channel->release_fd(fd);
    else if (fd >= 0)
        close(fd);
}

static void release_incoming(struct channel *channel, size_t end)
{
    while (channel->in_fds_released < end)
        release(channel, channel->in_fds.items[channel->in_fds_released++]);
}

static void release_outgoing(const struct channel *channel, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (channel->out_fds.items[i].owned)
            release(channel, channel->out_fds.items[i].fd);
}

static void drop_front(struct buffer *buffer, size_t size)
{
    if (size == buffer->size) {
        buffer_reset(buffer);
    } else if (size > 0) {
        buffer->size -= size;
        memmove(buffer->data, buffer->data + size, buffer->size);
    }
}

void channel_init(struct channel *channel, int socket, size_t max_body, void (*release_fd)(int))
{
    *channel = (struct channel){.socket = socket, .max_body = max_body, .release_fd = release_fd};
}

void channel_deinit(struct channel *channel)
{
    release_incoming(channel, channel->in_fds.count);
    release_outgoing(channel, channel->out_fds_sent, channel->out_fds.count);
    fd_close(&channel->socket);
    buffer_deinit(&channel->in);
    vector_deinit(&channel->in_fds);
    buffer_deinit(&channel->out);
    vector_deinit(&channel->out_fds);
    channel_init(channel, -1, 0, NULL);
}

/* Forgets what has been sent, so that a queue that is never quite empty does not grow. */
static void drop_sent(struct channel *channel)
{
    vector_drop_front(&channel->out_fds, channel->out_fds_sent);
    for (size_t i = 0; i < channel->out_fds.count; i++) {
        size_t *frame_start = &channel->out_fds.items[i].frame_start;
        *frame_start -= MIN(*frame_start, channel->out_sent);
    }
    drop_front(&channel->out, channel->out_sent);
    channel->out_sent = channel->out_fds_sent = 0;
}

struct buffer *channel_begin(struct channel *channel)
{
    static const char header[FRAME_HEADER_BYTES];
    if (channel->out_sent > channel_unsent(channel))
        drop_sent(channel);
    channel->frame_start = channel->out.size;
    channel->frame_first_fd = channel->out_fds.count;
    buffer_append(&channel->out, header, sizeof header);
    return &channel->out;
}

static void attach(struct channel *channel, int fd, bool owned)
{
    if (vector_reserve(&channel->out_fds, 1))
        vector_push(&channel->out_fds, (struct outgoing_fd){fd, owned, channel->frame_start});
    else if (owned)
        release(channel, fd);
}

void channel_give_fd(struct channel *channel, int *fd)
{
    attach(channel, *fd, true);
    *fd = -1;
}

void channel_lend_fd(struct channel *channel, int fd)
{
    attach(channel, fd, false);
}

int channel_end(struct channel *channel)
{
    if (channel->out.failed || channel->out_fds.failed) {
        release_outgoing(channel, channel->frame_first_fd, channel->out_fds.count);
        channel->out.size = channel->frame_start;
        channel->out_fds.count = channel->frame_first_fd;
        channel->out.failed = channel->out_fds.failed = false;
        return -ENOMEM;
    }
    uint32_t header[2] = {htole32(channel->out.size - channel->frame_start - FRAME_HEADER_BYTES),
                          htole32(channel->out_fds.count - channel->frame_first_fd)};
    memcpy(channel->out.data + channel->frame_start, header, sizeof header);
    return 0;
}

static int send_once(struct channel *channel)
{
    size_t first = channel->out_fds_sent, waiting = channel->out_fds.count - first;
    size_t n_fds = MIN(waiting, FDS_PER_SEND), size = channel_unsent(channel);
    /* Send descriptors with their frame, or many short sends would pile them up at the peer. */
    if (waiting > 0 && channel->out_fds.items[first].frame_start > channel->out_sent)
        n_fds = 0;
    if (n_fds < waiting) {
        /* Stop before the frame whose descriptors must wait: sendmsg needs a byte to carry them. */
        size_t stop = channel->out_fds.items[first + n_fds].frame_start;
        size = stop > channel->out_sent ? stop - channel->out_sent : 1;
    }

    union fd_control control;
    struct iovec bytes = {channel->out.data + channel->out_sent, size};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (n_fds > 0) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
        memset(&control, 0, message.msg_controllen);
        control.header.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        for (size_t i = 0; i < n_fds; i++)
            memcpy(control.space + CMSG_LEN(i * sizeof(int)), &channel->out_fds.items[first + i].fd,
                   sizeof(int));
    }
    ssize_t sent = sendmsg(channel->socket, &message, MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EINTR ? 0 : -errno;
    release_outgoing(channel, first, first + n_fds);
    channel->out_fds_sent += n_fds;
    channel->out_sent += (size_t)sent;
    return 0;
}

int channel_flush(struct channel *channel)
{
    while (channel_unsent(channel) > 0) {
        int rc = send_once(channel);
        if (rc)
            return rc;
    }
    drop_sent(channel);
    return 0;
}

static bool peek_header(const struct channel *channel, size_t *body_size, size_t *n_fds)
{
    uint32_t header[2];
    if (channel->in.size - channel->in_taken < sizeof header)
        return false;
    memcpy(header, channel->in.data + channel->in_taken, sizeof header);
    *body_size = le32toh(header[0]);
    *n_fds = le32toh(header[1]);
    return true;
}

int channel_receive(struct channel *channel)
{
    release_incoming(channel, channel->in_fds_taken);
    drop_front(&channel->in, channel->in_taken);
    vector_drop_front(&channel->in_fds, channel->in_fds_taken);
    channel->in_taken = channel->in_fds_taken = channel->in_fds_released = 0;
    if (channel->in_fds.count > FRAME_MAX_FDS)
        return -EPROTO;

    channel->in_fds.failed = false;
    /* The buffer grows with the bytes received, not with the size that a header declares. */
    char *room = buffer_reserve(&channel->in, RECEIVE_BYTES);
    if (!room || !vector_reserve(&channel->in_fds, FDS_PER_SEND))
        return -ENOMEM;
    union fd_control control;
    struct iovec bytes = {room, channel->in.capacity - channel->in.size};
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(FDS_PER_SEND * sizeof(int))};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(channel->socket, &message, MSG_CMSG_CLOEXEC));
    if (received < 0)
        return -errno;
    channel->in.size += (size_t)received;
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        vector_append(&channel->in_fds, (const int *)CMSG_DATA(header),
                      (header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    if (message.msg_flags & MSG_CTRUNC)
        return -EMFILE;
    return received > 0 ? 0 : -ECONNRESET;
}

int channel_next(struct channel *channel, struct frame *frame)
{
    release_incoming(channel, channel->in_fds_taken);
    size_t body_size, n_fds;
    if (!peek_header(channel, &body_size, &n_fds))
        return 0;
    if (body_size > channel->max_body || n_fds > FRAME_MAX_FDS)
        return -EMSGSIZE;
    if (channel->in.size - channel->in_taken - FRAME_HEADER_BYTES < body_size)
        return 0;
    if (n_fds > channel_waiting_fds(channel))
        return -EPROTO;
    frame->body.data = channel->in.data + channel->in_taken + FRAME_HEADER_BYTES;
    frame->body.size = body_size;
    frame->fds = channel->in_fds.items + channel->in_fds_taken;
    frame->n_fds = n_fds;
    channel->in_taken += FRAME_HEADER_BYTES + body_size;
    channel->in_fds_taken += n_fds;
    return 1;
}

void channel_put_back(struct channel *channel, const struct frame *frame)
{
    channel->in_taken -= FRAME_HEADER_BYTES + frame->body.size;
    channel->in_fds_taken -= frame->n_fds;
}

size_t channel_waiting_fds(const struct channel *channel)
{
    return channel->in_fds.count - channel->in_fds_taken;
}

size_t channel_stray_fds(const struct channel *channel)
{
    size_t waiting = channel_waiting_fds(channel), body_size, declared;
    if (!peek_header(channel, &body_size, &declared))
        declared = channel->in.size > channel->in_taken ? FRAME_MAX_FDS : 0;
    return waiting - MIN(waiting, declared);
}

size_t channel_held_fds(const struct channel *channel)
{
    return channel->in_fds.count - channel->in_fds_released + channel->out_fds.count -
           channel->out_fds_sent;
}
