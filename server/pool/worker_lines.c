#include "server/pool/worker_lines.h"

#include <sys/socket.h>

#include "proto/rpc/line_page.h"
#include "proto/wire/segment.h"
#include "server/os/closer.h"

#define SHARE_OF_DESCRIPTORS 16
#define IDLE_TIME (2 * SECOND)
#define WASTE_OF_KNOWN 4 /* so a line lasts while under a fifth of its asks are known */
#define MOST_WASTE 32

static struct worker_line *find_free_slot(struct worker *worker)
{
    const struct budget *budget = worker->pool->budget;
    const struct account *user = &worker->user->held;
    bool has_share = user->lines < budget->max_fds / SHARE_OF_DESCRIPTORS / budget->held.users &&
                     budget_has_fds(budget, user);
    for (size_t i = 0; has_share && i < MOST_LINES; i++)
        if (!worker->lines[i].home)
            return &worker->lines[i];
    return NULL;
}

bool worker_line_open(struct worker *worker, struct worker_line **home, struct line_ends *ends)
{
    struct worker_line *line = find_free_slot(worker);
    int sockets[2];
    if (!line || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, sockets))
        return false;
    int page = segment_writable(sizeof(struct line_page));
    int fds[] = {sockets[0], sockets[1], page, fcntl(sockets[1], F_DUPFD_CLOEXEC, 0),
                 fcntl(page, F_DUPFD_CLOEXEC, 0)};
    if (fds[3] < 0 || fds[4] < 0) {
        for (size_t i = 0; i < LENGTH(fds); i++)
            fd_close(&fds[i]);
        return false;
    }
    *ends = (struct line_ends){sockets[0], page, fds[3], fds[4]};
    *line = (struct worker_line){.home = home, .socket = sockets[1], .used_at = monotonic_ns()};
    CHARGE(&line->count, &worker->held, lines, 1);
    CHARGE(&line->fd, &worker->held, fds, 1);
    *home = line;
    return true;
}

void worker_line_end(struct worker_line *line)
{
    if (!line || !line->home)
        return;
    shutdown(line->socket, SHUT_RDWR);
    closer_release(line->socket); /* a reader's descriptor may still be queued in it */
    charge_refund(&line->count);
    charge_refund(&line->fd);
    *line->home = NULL;
    line->home = NULL;
}

void worker_lines_end_all(struct worker *worker)
{
    for (size_t i = 0; i < MOST_LINES; i++)
        worker_line_end(&worker->lines[i]);
}

void worker_line_note_ask(struct worker_line *line, bool was_known)
{
    line->used_at = monotonic_ns();
    line->waste = was_known ? line->waste + WASTE_OF_KNOWN : line->waste - (line->waste > 0);
    if (line->waste >= MOST_WASTE)
        worker_line_end(line);
}

void worker_lines_tick(struct worker *worker, int64_t now)
{
    for (size_t i = 0; i < MOST_LINES; i++)
        if (worker->state != WORKER_ACTIVE ||
            (!worker->own && now - worker->lines[i].used_at > IDLE_TIME))
            worker_line_end(&worker->lines[i]);
}
