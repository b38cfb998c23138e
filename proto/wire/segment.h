/* Shared memory, sealed so that it cannot shrink under whoever maps it. Errors are -errno. */
#pragma once

#include "proto/util/base.h"

/* Returns a descriptor for a copy of `content` that nobody can change. */
int segment_from_bytes(struct bytes content);
/* Returns a descriptor for `size` zero bytes that can be written but not resized. */
int segment_writable(size_t size);
/* As segment_writable, but a write past the end makes it longer. */
int segment_growing(size_t size);
/* Returns a descriptor for another process, with a file offset and an access mode of its own. */
int segment_reopen(int fd, int access);

/*
 * The maker of a revocable segment can free its pages while others still map them. Those mappings
 * then read as zeros, the first four bytes before any other. So the content must not start with
 * four zeros, and a user copies what it needs and then checks segment_is_revoked.
 */
int segment_revocable(struct bytes content);
/* Frees the pages, and closes the descriptor. Takes -1. */
void segment_revoke(int *fd);
int segment_map_revocable(int fd, size_t size, struct bytes *content);
bool segment_is_revoked(struct bytes content);

/* Maps `size` bytes, after checking that they are there and can neither change nor go. */
int segment_map(int fd, size_t size, struct bytes *content);
void segment_unmap(struct bytes *content);
/* Maps a writable segment at `*address`, replacing what is there, or anywhere if that is NULL. */
int segment_map_writable(int fd, size_t size, void **address);
