/*
 * The daemon's budgets. Whatever holds a resource keeps a charge for it, and refunds the charge in
 * its destructor. A charge counts in its account and in that account's parents: the worker's, the
 * user's, the daemon's. An account must be empty when it is closed.
 *
 * Cached data may fill three quarters of --memory. The rest is the reserve, for running jobs and
 * for segments that readers have not taken yet. Any user may take all that is free; when a budget
 * is full, the user who holds the most of it is evicted first.
 */
#pragma once

#include <assert.h>

#include "proto/util/base.h"

#ifdef NDEBUG
#error "the daemon asserts its invariants in every build"
#endif

#define WORKER_BYTES (8 * MIB)

#ifdef H5C_SANITIZED
#define INFLATION 8 /* shadow memory, red zones, and freed blocks that are held back */
#else
#define INFLATION 1
#endif

/* How much of each resource is held. Only charges change these fields. */
struct account {
    struct account *parent;
    uint64_t users, connections, processes, workers; /* `workers`: the processes in service */
    uint64_t open_files, metadata_bytes;             /* `metadata_bytes`: in libhdf5's caches */
    uint64_t cache_bytes, catalogs, catalog_bytes;
    uint64_t table_bytes;     /* the part of catalog_bytes that is the store's tables */
    uint64_t load, sent_load; /* the weight of all jobs, and of those sent to workers */
    uint64_t job_bytes, exclusive_jobs, lines, chunk_caches;
    uint64_t fds, channel_fds;          /* of jobs and ended connections; queued in open ones */
    uint64_t unread_fds, segment_bytes; /* sent to readers, and perhaps not taken */
    uint64_t abandoned_bytes;           /* of segments in connections that have ended */
};

/* An amount of one resource, drawn on an account. All zeros is an empty charge. */
struct charge {
    struct account *account;
    size_t resource; /* the field's offset in struct account */
    uint64_t amount;
};

/* Charges `amount` of a resource to `payer`, after refunding what `charge` held before. */
#define CHARGE(charge, payer, resource, amount)                                                    \
    charge_set(charge, payer, offsetof(struct account, resource), amount)
void charge_set(struct charge *charge, struct account *payer, size_t resource, uint64_t amount);
/* May be called more than once. */
void charge_refund(struct charge *charge);
/* Asserts that all charges on the account have been refunded. */
void account_close(const struct account *account);

struct budget {
    struct account held;
    bool is_shared;
    uint64_t memory, reserve;
    uint64_t segment_share;    /* bytes that all readers may leave unread before jobs wait */
    uint64_t connection_share; /* bytes that one reader may leave unread before it waits */
    uint64_t catalog_share;    /* for all catalogs; building one briefly takes as much again */
    uint64_t table_share;      /* for the store's tables of all users */
    size_t max_fds, max_connections;
    size_t worker_window;  /* the load that a worker is sent ahead */
    size_t shared_workers; /* for all users together, unless more users than that are busy */
};

/* The least --memory that this many workers can run in. */
uint64_t budget_minimum(uint64_t workers);
void budget_init(struct budget *budget, uint64_t memory, size_t max_fds, bool is_shared);

/* Whether a reply may carry a descriptor. The kernel limits how many are in flight. */
bool budget_may_give_fd(const struct budget *budget, const struct account *user);
/* Whether the user's served reads must wait until readers have taken earlier ones. */
bool budget_segments_are_full(const struct budget *budget, const struct account *user);
/* Whether there is room for the descriptors that one receive can bring. `user` may be NULL. */
bool budget_has_fds(const struct budget *budget, const struct account *user);
