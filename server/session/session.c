#include "server/session/session.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "proto/wire/segment.h"
#include "server/cache/catalogs.h"
#include "server/os/closer.h"
#include "server/pool/dispatch.h"
#include "server/pool/worker_lines.h"
#include "server/session/watchers.h"

/*
 * The socket of an ended session, with descriptors that the reader has left unread. The kernel
 * counts those against the daemon until the reader closes its end, so the user stays charged.
 */
struct lingering_socket {
    TAILQ_ENTRY(lingering_socket) in_all;
    int socket;
    struct charge fd, unread_fds, bytes;
};

/* Whether the other end has read all that was sent, or has closed. */
static bool is_drained(int socket)
{
    int unread;
    return ioctl(socket, SIOCOUTQ, &unread) == 0 && unread == 0;
}

static void linger(const struct session *session)
{
    struct lingering_socket *lingering = malloc(sizeof *lingering);
    int copy = lingering ? fcntl(session->link.channel.socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        free(lingering);
        return;
    }
    *lingering = (struct lingering_socket){.socket = copy};
    TAILQ_INSERT_TAIL(&session->sessions->lingering, lingering, in_all);
    struct account *user = &session->user->held;
    CHARGE(&lingering->fd, user, fds, 1);
    CHARGE(&lingering->unread_fds, user, unread_fds, session->unread_fds.amount);
    CHARGE(&lingering->bytes, user, abandoned_bytes, session->segment_bytes.amount);
}

void sessions_sweep_lingering(struct sessions *sessions, bool all)
{
    FOREACH (lingering, &sessions->lingering, in_all) {
        if (!all && !is_drained(lingering->socket))
            continue;
        charge_refund(&lingering->fd);
        charge_refund(&lingering->unread_fds);
        charge_refund(&lingering->bytes);
        closer_release(lingering->socket);
        TAILQ_REMOVE(&sessions->lingering, lingering, in_all);
        free(lingering);
    }
}

/* Moves the hits that the reader has counted on each file into the cache's versions. */
static void collect_hits(struct session *session)
{
    struct counter_page *page = session->counters;
    uint64_t n_taken = page ? page->counts[COUNT_HIT_SLOTS_TAKEN] : 0;
    if (n_taken == 0)
        return;
    uint64_t reads = page->counts[COUNT_DIRECT_READS] + page->counts[COUNT_SERVED_READS];
    /* Scan once more after the last change: a reader counts a read and its hit in two steps. */
    session->n_quiet_collections =
        reads == session->reads_at_collection ? session->n_quiet_collections + 1 : 0;
    session->reads_at_collection = reads;
    if (session->n_quiet_collections > 1)
        return;

    int64_t now = monotonic_ns();
    for (size_t i = 0; i < MIN(n_taken, N_HIT_SLOTS); i++) {
        struct hit_slot *hit_slot = &page->hit_slots[i];
        if (hit_slot->hits == 0)
            continue;
        struct stamp file = {.device = hit_slot->device, .inode = hit_slot->inode};
        uint64_t hits = atomic_exchange(&hit_slot->hits, 0);
        struct version *version = version_of_file(&session->user->cache, &file);
        if (version) {
            version->hits += hits;
            version->used_at = now;
        }
    }
    /* Unmap the pages here, so that they count towards the reader's memory and not the daemon's. */
    madvise(page->hit_slots, sizeof page->hit_slots, MADV_DONTNEED);
}

void sessions_collect_hits(struct sessions *sessions, const struct user *viewer)
{
    FOREACH (session, &sessions->all, in_all)
        if (!viewer || user_may_see(viewer, session->user))
            collect_hits(session);
}

static void add_counts(uint64_t *totals, const struct counter_page *page)
{
    for (size_t i = 0; page && i < N_READER_COUNTERS; i++)
        totals[i] += atomic_load_explicit(&page->counts[i], memory_order_relaxed);
}

void sessions_sum_counts(const struct sessions *sessions, uint64_t totals[N_READER_COUNTERS])
{
    memcpy(totals, sessions->ended_counts, sizeof sessions->ended_counts);
    FOREACH (session, &sessions->all, in_all)
        add_counts(totals, session->counters);
}

void sessions_init(struct sessions *sessions, struct worker_pool *pool, struct listener *listener)
{
    *sessions = (struct sessions){.pool = pool, .listener = listener};
    sessions->started_at = sessions->last_left_at = monotonic_ns();
    TAILQ_INIT(&sessions->all);
    TAILQ_INIT(&sessions->lingering);
}

void sessions_stop(struct sessions *sessions)
{
    listener_unlink(sessions->listener);
    sessions->pool->loop->stopping = true;
}

void sessions_deinit(struct sessions *sessions)
{
    sessions_stop(sessions);
    FOREACH (session, &sessions->all, in_all)
        session_free(session);
    sessions_sweep_lingering(sessions, true);
}

void session_free(struct session *session)
{
    struct sessions *sessions = session->sessions;
    watcher_stop(session);
    requester_deinit(&session->requester);
    dispatch_read_journals(sessions->pool); /* so that the store gets what this reader has asked */
    worker_line_end(session->line);
    collect_hits(session);
    add_counts(sessions->ended_counts, session->counters);
    if (session->counters && session->user->may_read)
        store_note_reader(session_store(session), session->user->uid, false);
    if (session->counters)
        munmap(session->counters, COUNTER_PAGE_BYTES);
    if (sessions->pool->options->is_shared && session->unread_fds.amount > 0 &&
        !is_drained(session->link.channel.socket))
        linger(session);
    link_deinit(&session->link);
    charge_refund(&session->count);
    charge_refund(&session->channel_fds);
    charge_refund(&session->unread_fds);
    charge_refund(&session->segment_bytes);
    TAILQ_REMOVE(&sessions->all, session, in_all);
    sessions->last_left_at = monotonic_ns();
    free(session);
}

void session_note_stamp(struct session *session, const struct expected_stamp *expected)
{
    session->closing.is_needed |= (expected->traits & FS_CLOSE_FIRST) != 0;
}

bool session_awaits_closer(struct session *session)
{
    struct closer_wait *wait = &session->closing;
    if (!wait->is_needed || channel_unsent(&session->link.channel) == 0)
        return false;
    if (wait->taken_at < session->replied_at) {
        wait->ticket = closer_hurry();
        wait->taken_at = monotonic_ns();
    }
    if (!closer_has_closed(wait->ticket) && monotonic_ns() - wait->taken_at < CLOSER_PATIENCE)
        return true;
    wait->is_needed = session->requester.held.load > 0;
    return false;
}

void session_give_segment(struct session *session, int *fd, uint64_t size)
{
    channel_give_fd(&session->link.channel, fd);
    struct account *user = &session->user->held;
    CHARGE(&session->unread_fds, user, unread_fds, session->unread_fds.amount + 1);
    CHARGE(&session->segment_bytes, user, segment_bytes, session->segment_bytes.amount + size);
}

static void note_reply(struct session *session, int rc)
{
    session->finished |= rc != 0;
    session->replied_at = monotonic_ns();
    link_wake(&session->link);
}

void session_end_reply(struct session *session)
{
    note_reply(session, channel_end(&session->link.channel));
}

void session_refuse(struct session *session, uint64_t id, int status, const char *cause)
{
    note_reply(session, reply_failure(&session->link.channel, id, status, cause));
}

void session_deliver(struct requester *requester, uint64_t id, const struct job_outcome *outcome)
{
    struct session *session = CONTAINER_OF(requester, struct session, requester);
    if (outcome->status != H5C_OK) {
        session_refuse(session, id, outcome->status, outcome->cause);
        return;
    }
    struct chosen_catalog catalog = {outcome->catalog, -1, 0};
    if (!outcome->wanted.scope)
        catalog.content.size = 0;
    else if (catalog.content.size == 0 && outcome->version)
        catalog = catalog_choose(outcome->version, &outcome->wanted,
                                 outcome->flags & REPLY_KNOWN ? outcome->n_answers : 0);
    int shared = catalog.shared_fd >= 0 && session_may_give_fd(session)
                     ? segment_reopen(catalog.shared_fd, O_RDONLY)
                     : -1;
    bool has_catalog = catalog.shared_fd >= 0 ? shared >= 0 : catalog.content.size > 0;
    struct buffer *out = reply_begin(&session->link.channel, id, has_catalog ? 4 : 2);
    encode_uint(out, outcome->flags);
    encode_array(out, outcome->n_answers);
    size_t reply_bytes = 0, n_segments = 0;
    for (size_t i = 0; i < outcome->n_answers; i++) {
        struct answer answer = outcome->answers[i];
        if (answer.in_segment)
            session_give_segment(session, &outcome->fds[n_segments++], answer.body.size);
        else if (reply_bytes >= REPLY_FULL_BYTES)
            answer = ANSWER_AGAIN;
        else
            reply_bytes += answer.body.size;
        answer_encode(out, &answer);
    }
    if (has_catalog) {
        encode_uint(out, catalog.n_known);
        answer_encode(out, &(struct answer){.in_segment = shared >= 0, .body = catalog.content});
    }
    if (shared >= 0)
        session_give_segment(session, &shared, catalog.content.size);
    session_end_reply(session);
}

void session_refund_taken_segments(struct session *session)
{
    const struct channel *channel = &session->link.channel;
    if (session->unread_fds.amount > 0 && channel_unsent(channel) == 0 &&
        is_drained(channel->socket)) {
        charge_refund(&session->unread_fds);
        charge_refund(&session->segment_bytes);
    }
}

bool session_may_give_fd(struct session *session)
{
    const struct user *user = session->user;
    if (budget_may_give_fd(user->pool->budget, &user->held))
        return true;
    FOREACH (other, &session->sessions->all, in_all)
        if (other->user == user)
            session_refund_taken_segments(other);
    return budget_may_give_fd(user->pool->budget, &user->held);
}
