#include "server/session/admission.h"

#include <sys/socket.h>

#include "server/os/closer.h"
#include "server/os/log.h"
#include "server/session/eviction.h"
#include "server/session/operations.h"
#include "server/session/store_requests.h"

#define MAX_JOB_WEIGHT 64 /* twice the worker window, so that a worker never runs dry */
#define MAX_JOB_BYTES REQUEST_MAX_BYTES
#define MAX_UNSENT_BYTES (256 * KIB)
#define MAX_STRAY_FDS 1024       /* descriptors that came ahead of their frame */
#define OVER_LIMIT_CONNECTIONS 8 /* accepted only to be sent an error */
#define GREETING_PATIENCE (10 * SECOND)
#define STALL_TIME SECOND           /* since the session's last reply */
#define LEAST_SHED_BYTES (64 * KIB) /* ending a session that holds less gains nothing */

static bool may_take_request(const struct session *session)
{
    return !session->finished && !session->turn_is_over && !session->awaits_load &&
           session->requester.held.load < MAX_JOB_WEIGHT &&
           session->requester.held.job_bytes < MAX_JOB_BYTES &&
           channel_unsent(&session->link.channel) < MAX_UNSENT_BYTES &&
           session->segment_bytes.amount < session->user->pool->budget->connection_share;
}

/* Holds requests back while the user's store loads, which is quicker than asking a worker. The
 * greeting is not held back. */
static void check_store(struct session *session)
{
    session->awaits_load =
        session->counters && session->user->may_read &&
        store_is_loading(session_store(session), session->user->uid, session->search_ticket);
}

/* Handles the frames received. True if it stopped only because no whole frame is left. */
static bool take_requests(struct session *session)
{
    struct channel *channel = &session->link.channel;
    for (check_store(session); may_take_request(session); check_store(session)) {
        struct frame frame;
        int rc = channel_next(channel, &frame);
        if (rc == 0 && channel_stray_fds(channel) <= MAX_STRAY_FDS)
            return true;
        if (rc <= 0 || !operation_handle(session, &frame))
            session->finished = true;
    }
    return false;
}

/* Whether one of the newest descriptors is a UNIX socket. That could be, or carry, the client's own
 * end of the connection, and holding it would hide the client's death from the daemon. */
static bool keeps_unix_socket(const struct channel *channel, size_t n_newest)
{
    const int *fds = channel->in_fds.items;
    size_t end = channel->in_fds.count;
    for (size_t i = end - MIN(n_newest, channel_waiting_fds(channel)); i < end; i++) {
        int domain;
        if (getsockopt(fds[i], SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain}) == 0 &&
            domain == AF_UNIX)
            return true;
    }
    return false;
}

/* Returns whether to watch for more input. */
static bool take_input(struct session *session)
{
    struct link *link = &session->link;
    if (!take_requests(session))
        return false;
    if (link->readable && !budget_has_fds(session->user->pool->budget, &session->user->held)) {
        closer_hurry();
        link_retry(link);
        return false;
    }
    size_t n_old_fds = channel_waiting_fds(&link->channel);
    session->finished = link_receive(link) != 0;
    size_t n_new_fds = channel_waiting_fds(&link->channel) - n_old_fds;
    bool wants_input = take_requests(session);
    session->finished |= keeps_unix_socket(&link->channel, n_new_fds);
    return wants_input;
}

static void take_turn(struct link *link)
{
    struct session *session = CONTAINER_OF(link, struct session, link);
    session_refund_taken_segments(session);
    session->turn_is_over = false;
    bool wants_input = take_input(session);
    if (session->eviction.under_way)
        eviction_proceed(session);
    if (session->sync.ticket)
        store_requests_proceed(session);
    bool was_held_back = !may_take_request(session);
    if (!session->finished && session_awaits_closer(session)) {
        link_retry(link);
    } else if (link_flush(link) || session->finished) {
        session_free(session);
        return;
    }
    if (was_held_back && may_take_request(session))
        link_wake(link);
    else
        link_watch_input(link, wants_input);
    if (session->turn_is_over)
        link_defer(link);
    else if (session->unread_fds.amount > 0)
        link_retry(link);
    CHARGE(&session->channel_fds, &session->user->held, channel_fds,
           channel_held_fds(&link->channel));
}

/* Makes room for `newcomer` by ending the longest-idle session of a user who has more sessions. */
static bool displace_for(struct sessions *sessions, const struct user *newcomer)
{
    FOREACH_USER (user, &sessions->pool->users)
        if (user->held.connections > newcomer->held.connections + 1)
            user->weight = user->held.connections;
    const struct user *victim = users_take_heaviest(&sessions->pool->users);
    if (!victim)
        return false;
    struct session *quietest = NULL;
    FOREACH (session, &sessions->all, in_all)
        if (session->user == victim && (!quietest || session->replied_at < quietest->replied_at))
            quietest = session;
    assert(quietest);
    session_free(quietest);
    return true;
}

void admission_accept(struct sessions *sessions, int socket)
{
    const struct budget *budget = sessions->pool->budget;
    struct ucred peer = {0};
    struct user *user = NULL;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0)
        user = user_obtain(sessions->pool, peer.uid);
    bool over_limit = budget->held.connections >= budget->max_connections &&
                      !(user && (user->may_read || user->is_admin) && displace_for(sessions, user));
    struct session *session = NULL;
    if (user && budget->held.connections < budget->max_connections + OVER_LIMIT_CONNECTIONS)
        session = malloc(sizeof *session);
    if (!session) {
        closer_release(socket);
        closer_hurry();
        return;
    }
    *session = (struct session){
        .sessions = sessions, .pid = peer.pid, .user = user, .over_limit = over_limit};
    session->connected_at = session->replied_at = monotonic_ns();
    session->requester.deliver = session_deliver;
    TAILQ_INIT(&session->requester.jobs);
    TAILQ_INSERT_TAIL(&sessions->all, session, in_all);
    CHARGE(&session->count, &user->held, connections, 1);
    if (!link_init(&session->link, user->pool->loop, socket, REQUEST_MAX_BYTES, take_turn))
        session_free(session);
}

/* How much of a resource ending the session would free. 0 means that it is not to be ended. */
typedef uint64_t session_weigher(const struct session *session, int64_t now);

static bool is_stalled(const struct session *session, int64_t now)
{
    return now - session->replied_at > STALL_TIME;
}

static uint64_t held_memory(const struct session *session, int64_t now)
{
    const struct channel *channel = &session->link.channel;
    /* Ending a connection does not free the segments in its socket: count them only if stalled. */
    uint64_t bytes = channel->in.size - channel->in_taken + channel_unsent(channel) +
                     session->requester.held.job_bytes +
                     (is_stalled(session, now) ? session->segment_bytes.amount : 0);
    return bytes > LEAST_SHED_BYTES ? bytes : 0;
}

static uint64_t stalled_memory(const struct session *session, int64_t now)
{
    /* Spare a session that waits for its jobs, unless its own unread segments hold those up. */
    bool waits_for_us = session->requester.held.load > 0 && session->segment_bytes.amount == 0;
    return is_stalled(session, now) && !waits_for_us ? held_memory(session, now) : 0;
}

static uint64_t idle_fds(const struct session *session, int64_t now)
{
    (void)now;
    return session->requester.held.load == 0 ? session->channel_fds.amount : 0;
}

static bool shed(struct sessions *sessions, session_weigher *weigh, const char *what)
{
    int64_t now = monotonic_ns();
    struct session *worst = NULL;
    FOREACH (session, &sessions->all, in_all)
        session->user->weight += weigh(session, now);
    const struct user *user = users_take_heaviest(&sessions->pool->users);
    FOREACH (session, &sessions->all, in_all)
        if (session->user == user && (!worst || weigh(session, now) > weigh(worst, now)))
            worst = session;
    if (!worst)
        return false;
    log_line("ending a connection of user %u, which holds %s that others need", worst->user->uid,
             what);
    session_free(worst);
    return true;
}

bool admission_shed_memory(struct sessions *sessions, bool urgent)
{
    FOREACH (session, &sessions->all, in_all)
        session_refund_taken_segments(session);
    return shed(sessions, urgent ? held_memory : stalled_memory, "memory");
}

/* Ends sessions that hold descriptors with no job under way, unless the closer will free more. */
static void shed_fds(struct sessions *sessions)
{
    const struct budget *budget = sessions->pool->budget;
    while (!budget_has_fds(budget, NULL) && closer_pending() < budget->held.channel_fds &&
           shed(sessions, idle_fds, "descriptors"))
        closer_hurry();
}

void admission_resume(struct sessions *sessions)
{
    FOREACH (session, &sessions->all, in_all)
        if (session->awaits_load || session->sync.ticket || session->closing.is_needed)
            link_wake(&session->link);
}

void admission_tick(struct sessions *sessions, int64_t now)
{
    const struct budget *budget = sessions->pool->budget;
    if (budget->held.segment_bytes > budget->segment_share)
        admission_shed_memory(sessions, false);
    shed_fds(sessions);
    admission_resume(sessions);
    sessions_sweep_lingering(sessions, false);
    FOREACH (session, &sessions->all, in_all)
        if (!session->counters && !session->link.readable &&
            now - session->replied_at > GREETING_PATIENCE)
            session_free(session);
}
