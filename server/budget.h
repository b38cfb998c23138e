/*
 * Memory and descriptors. What is kept may fill three quarters of --memory; the rest is for the
 * jobs under way, and for the segments that readers have not taken yet. Any user may take
 * all that is free; when a budget is full, whoever holds the most of it gives way.
 */
#ifndef SERVER_BUDGET_H
#define SERVER_BUDGET_H

#include "proto/util/base.h"

#define WORKER_BYTES (8 * MIB)

#ifdef H5C_SANITIZED
#define INFLATION 8 /* shadow memory, red zones, and freed blocks that are held back */
#else
#define INFLATION 1
#endif

struct daemon;
struct user;

/* The resident memory of one process. */
struct footprint {
    uint64_t private_bytes, shared_bytes;
    int64_t pss_excess; /* its PSS less its private bytes, when that was last measured */
    int64_t measured_at;
};

struct budget {
    struct footprint own;
    int statm;
    uint64_t traffic_at_measure;
    uint64_t segment_bytes;

    size_t max_fds, max_connections;
    size_t files_per_worker, worker_window;
};

/* The least --memory that this many workers can run in. */
uint64_t budget_minimum(uint64_t workers);

/* Raises the descriptor limit. Must come before any thread. False, and logged, if it fails. */
bool budget_init(struct budget *budget);
void budget_deinit(struct budget *budget);

void budget_measure_self(struct daemon *daemon);
/* By the latest measures and reports. */
uint64_t budget_used_bytes(const struct daemon *daemon);
/* The part that is not for keeping. */
uint64_t budget_reserve_bytes(const struct daemon *daemon);
/* To be called several times a second. */
void budget_tick(struct daemon *daemon);

/* What one connection may leave unread before its requests wait. */
uint64_t budget_connection_share(const struct daemon *daemon);
/* What all catalogs may take together. Making one takes as much again, for a moment. */
uint64_t budget_catalog_share(const struct daemon *daemon);
/* How many workers all users have together, unless more users than that are busy. */
size_t budget_usual_workers(const struct daemon *daemon);
/* The kernel limits the descriptors that all of an account's sockets have in flight. */
bool budget_may_give_fd(const struct user *user);
/* Whether the user's served reads must wait until readers have taken earlier ones. */
bool budget_segments_are_full(const struct user *user);
/* Whether there is room for the descriptors that one receive from this user can bring. */
bool budget_has_fds(const struct user *user);
/* The summed PSS of all processes, and the segments. */
uint64_t budget_resident_bytes(struct daemon *daemon);

#endif
