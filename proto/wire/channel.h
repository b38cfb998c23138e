/*
 * Frames and descriptors over a UNIX stream socket. A frame is two little-endian 32-bit numbers
 * (the body's size, and how many descriptors belong to it) and then the body. Descriptors travel in
 * order, no later than the last byte of their frame's header and body.
 *
 * Nothing here blocks unless the socket does. Functions that can fail return a negative errno.
 */
#pragma once

#include "proto/wire/encoding.h"

#define FRAME_HEADER_BYTES 8
#define FRAME_MAX_FDS 4096

/* A received frame, valid until the next channel_next or channel_receive. */
struct frame {
    struct bytes body;
    int *fds; /* to keep a descriptor, set its slot to -1; the channel releases the others */
    size_t n_fds;
};

struct outgoing_fd {
    int fd;
    bool owned;
    size_t frame_start;
};

struct channel {
    int socket;
    size_t max_body;
    void (*release_fd)(int fd); /* closes a descriptor that the channel owns */

    struct buffer in;
    VECTOR(int) in_fds;
    size_t in_taken, in_fds_taken; /* bytes and descriptors already handed out as frames */
    size_t in_fds_released;

    struct buffer out;
    VECTOR(struct outgoing_fd) out_fds;
    size_t out_sent, out_fds_sent;
    size_t frame_start, frame_first_fd;
};

/* Takes over `socket`. With a NULL `release_fd`, descriptors are simply closed. */
void channel_init(struct channel *channel, int socket, size_t max_body, void (*release_fd)(int));
void channel_deinit(struct channel *channel);

/* Starts a frame, and returns where to write its body. */
struct buffer *channel_begin(struct channel *channel);
/* Adds a descriptor to the frame, and takes it over: it is released once sent. */
void channel_give_fd(struct channel *channel, int *fd);
/* Adds a descriptor that the caller keeps open until it is sent or the channel is gone. */
void channel_lend_fd(struct channel *channel, int fd);
/* Ends the frame. On -ENOMEM the whole frame is dropped, and the channel stays usable. */
int channel_end(struct channel *channel);

/*
 * Sends what is queued: 0 once all has gone, -EAGAIN if the socket is full, and -ETOOMANYREFS if
 * this user has too many descriptors in flight (poll does not report the end of that; wait a bit).
 */
int channel_flush(struct channel *channel);

static inline size_t channel_unsent(const struct channel *channel)
{
    return channel->out.size - channel->out_sent;
}

/* Receives once: 0 if bytes came, -EAGAIN, -ECONNRESET when the peer has gone, -EMFILE if
 * descriptors were lost for lack of room, -EPROTO if too many arrive that belong to no frame. */
int channel_receive(struct channel *channel);
/* 1 with the next whole frame, 0 if there is none yet, -EMSGSIZE or -EPROTO for a bad header. */
int channel_next(struct channel *channel, struct frame *frame);
/* Undoes the last channel_next, whose frame must still have all of its descriptors. */
void channel_put_back(struct channel *channel, const struct frame *frame);
/* Descriptors that have arrived, and that no frame has taken yet. */
size_t channel_waiting_fds(const struct channel *channel);
/* Descriptors that have arrived, beyond those that the incomplete frame declares. */
size_t channel_stray_fds(const struct channel *channel);
/* Descriptors that have arrived or wait to leave, and that the channel still has. */
size_t channel_held_fds(const struct channel *channel);
