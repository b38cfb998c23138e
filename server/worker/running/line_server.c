#include "server/worker/running/line_server.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

#include "proto/rpc/line_page.h"
#include "proto/wire/segment.h"
#include "server/jobs/known_files.h"
#include "server/jobs/reader_fd.h"
#include "server/worker/files/kept_files.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/journal.h"

#define MOST_BACKLOG 1
#define FOLLOW_UP_TIME (2 * MILLISECOND) /* for which one descriptor serves */

static struct served_line {
    struct line_page *page; /* NULL for a free slot */
    struct channel channel;
    uint64_t last_seen; /* the id of an ask */
    bool has_input;
} lines[MOST_LINES], *latest, *following; /* `following` may send a follow-up */
static int64_t attended_since;
static size_t n_slots; /* no later slot has ever been used */
static uint64_t own_handles, n_own_handles;
static struct known_files known;
static struct buffer reply;
static uint64_t n_unreported_hits; /* on guesses; the next ask in the journal carries them */

bool lines_init(void)
{
    return known_files_map(&known, WORKER_KNOWN_FILES_FD) == 0 && close(WORKER_KNOWN_FILES_FD) == 0;
}

static void hang_up(struct served_line *line)
{
    if (!line->page)
        return;
    if (line == following) {
        following = NULL;
        kept_files_attend(NULL);
    }
    munmap(line->page, sizeof *line->page);
    channel_deinit(&line->channel);
    *line = (struct served_line){0};
}

void lines_add(struct cursor *in, const struct frame *frame)
{
    size_t slot = decode_uint(in, MOST_LINES - 1);
    own_handles = decode_uint(in, UINT64_MAX);
    void *page = NULL;
    if (!cursor_require(in, frame->n_fds == 2) ||
        segment_map_writable(frame->fds[1], sizeof(struct line_page), &page))
        return;
    hang_up(&lines[slot]);
    lines[slot].page = page;
    channel_init(&lines[slot].channel, frame->fds[0], LINE_ASK_MAX_BYTES, NULL);
    frame->fds[0] = -1;
    n_slots = MAX(n_slots, slot + 1);
}

static bool has_ask(const struct served_line *line)
{
    return line->page && (line->has_input || line->page->last_sent > line->last_seen);
}

bool lines_are_in_use(void)
{
    for (size_t i = 0; i < n_slots; i++)
        if (lines[i].page)
            return true;
    return false;
}

bool lines_have_ask(const struct stamp *unless_about)
{
    for (size_t i = 0; i < n_slots; i++)
        if (has_ask(&lines[i]) &&
            !(unless_about && lines[i].page->offered_inode == unless_about->inode))
            return true;
    return false;
}

int lines_reader_cpu(void)
{
    return latest && latest->page ? latest->page->reader_cpu : sched_getcpu();
}

size_t lines_watch(struct pollfd watched[MOST_LINES])
{
    for (size_t i = 0; i < n_slots; i++)
        watched[i] = (struct pollfd){lines[i].page ? lines[i].channel.socket : -1, POLLIN, 0};
    return n_slots;
}

void lines_note_input(const struct pollfd watched[MOST_LINES])
{
    for (size_t i = 0; i < n_slots; i++)
        lines[i].has_input = watched[i].revents != 0;
}

static struct buffer *begin_reply(uint64_t id, int status, size_t n_values)
{
    buffer_reset(&reply);
    encode_array(&reply, 2 + n_values);
    encode_uint(&reply, id);
    encode_int(&reply, status);
    return &reply;
}

/* An empty reply stands for STATUS_AGAIN. */
static void end_reply(const struct served_line *line, uint64_t id)
{
    struct line_page *page = line->page;
    size_t size = reply.failed || reply.size > sizeof page->reply ? 0 : reply.size;
    if (size > 0)
        memcpy(page->reply, reply.data, size);
    page->reply_size = size;
    page->worker_cpu = sched_getcpu();
    page->last_answered = id;
    if (page->reader_sleeps && atomic_exchange(&page->reader_sleeps, false))
        (void)!write(line->channel.socket, "", 1);
}

static void refuse(const struct served_line *line, uint64_t id)
{
    buffer_reset(&reply);
    end_reply(line, id);
}

void lines_let_go(bool only_if_due)
{
    if (!following || (only_if_due && monotonic_ns() - attended_since < FOLLOW_UP_TIME))
        return;
    struct line_page *page = following->page;
    if (atomic_exchange(&page->follow_up_state, FOLLOW_UP_CLOSED) == FOLLOW_UP_ASKED) {
        uint64_t id = atomic_exchange(&page->offered, 0);
        following->last_seen = MAX(following->last_seen, id);
        refuse(following, id);
    }
    following = NULL;
    kept_files_attend(NULL);
}

/* Call before the reply. */
static void allow_follow_up(struct served_line *line)
{
    if (kept_files_attended() && monotonic_ns() - attended_since > FOLLOW_UP_TIME)
        kept_files_attend(NULL);
    following = kept_files_attended() ? line : NULL;
    if (following)
        line->page->follow_up_state = FOLLOW_UP_OPEN;
}

static void write_catalog(struct bytes catalog)
{
    encode_uint(&reply, 0); /* it is not a whole one */
    answer_encode(&reply, &(struct answer){.body = catalog});
}

/* Whether the ask is one that the daemon would pass on as it is, and then cache. */
static bool is_plain(const struct ask *ask)
{
    const struct expected_stamp *expected = &ask->expected;
    return ask->n_questions == 1 && ask->multi_file == SINGLE_FILE && ask->mode == ASK_WAIT &&
           !question_reads_data(ask->questions[0]) &&
           !question_is(ask->questions[0], QUESTION_WALK) &&
           stamp_trust(&expected->stamp, expected->traits, expected->age) == TRUST_SETTLED;
}

/* Whether the reader has shown a descriptor of the version, with this ask or the one before. */
static bool has_proof(const struct expected_stamp *expected, const struct hdf5_file *file,
                      const struct frame *frame)
{
    if (frame->n_fds == 0)
        return file && file == kept_files_attended();
    /* A file that is not open yet tells nothing unless it can be read through this descriptor. */
    struct file_status status;
    return (!file || reader_fd_is_readable(frame->fds[0])) &&
           stat_fd(frame->fds[0], STAT_CACHED, &status) == 0 && S_ISREG(status.mode) &&
           status_matches(&status, &expected->stamp);
}

/* Claims a file for this worker, unless somebody knows it already. */
static uint64_t claim(const struct stamp *stamp)
{
    /* With much looking ahead to do, leave the file to another worker, on another CPU. */
    if (kept_files_backlog() > MOST_BACKLOG)
        return NO_HANDLE;
    if (known_files_add(&known, stamp))
        return own_handles + ++n_own_handles;
    known_files_remove(&known, stamp);
    return NO_HANDLE;
}

static void note_start(const struct served_line *line, const struct ask_job *job, bool is_new)
{
    struct buffer *out = journal_begin();
    heartbeat_turn_to(NO_QUESTION);
    encode_array(out, 5 + ASK_VALUES);
    encode_uint(out, JOB_ASK);
    encode_uint(out, job->handle);
    encode_bool(out, is_new);
    encode_uint(out, (uint64_t)(line - lines));
    encode_bytes(out, job->path.data, job->path.size);
    ask_encode(out, &job->ask);
    journal_end();
}

static void answer_from_guesses(struct served_line *line, uint64_t id, const struct answer *answer,
                                struct bytes guesses)
{
    encode_uint(begin_reply(id, H5C_OK, 4), 0);
    encode_array(&reply, 1);
    answer_encode(&reply, answer);
    write_catalog(guesses);
    allow_follow_up(line);
    end_reply(line, id);
    n_unreported_hits++;
}

/* The journal comes first, so that the daemon knows all that the reader does. */
static void run(struct served_line *line, uint64_t id, const struct ask_job *job,
                const struct frame *frame, struct bytes guesses)
{
    struct ask_result *result = ask_run(job, frame);
    ask_write_report(journal_begin(), result);
    journal_end();
    if (result->status || result->report.declined || result->flags & REPLY_LIVE) {
        kept_files_attend(NULL);
        refuse(line, id);
    } else {
        struct bytes catalog = result->catalog.size > 0 ? result->catalog : guesses;
        ask_write_answers(begin_reply(id, H5C_OK, catalog.size > 0 ? 4 : 2), result);
        if (catalog.size > 0)
            write_catalog(catalog);
        allow_follow_up(line);
        end_reply(line, id);
    }
    ask_result_reset(result);
}

static void close_descriptors(const struct frame *frame)
{
    if (frame->n_fds > 0)
        fd_close(frame->fds);
}

static void answer(struct served_line *line, uint64_t id, struct ask_job *job,
                   const struct frame *frame)
{
    static const struct frame no_frame;
    struct ask *ask = &job->ask;
    n_unreported_hits += ask->catalog.n_used;
    job->allowance = journal_allowance();
    struct hdf5_file *file = kept_file_find_version(&ask->expected);
    bool may_run = job->allowance && is_plain(ask) && has_proof(&ask->expected, file, frame);
    job->handle = !may_run ? NO_HANDLE : file ? file->handle : claim(&ask->expected.stamp);
    if (job->handle == NO_HANDLE || (file && file->is_suspect)) {
        close_descriptors(frame);
        kept_files_attend(NULL);
        refuse(line, id);
        return;
    }
    /* A second ask about a file suggests a third. */
    if (file && frame->n_fds > 0 && !(ask->expected.traits & FS_CLOSE_FIRST)) {
        hdf5_file_begin_job(file, frame->fds);
        kept_files_attend(file);
        attended_since = monotonic_ns();
        frame = &no_frame;
    }
    struct catalog_builder taken = {0};
    if (file && ask->catalog.scope) {
        taken = file->guesses;
        file->guesses = (struct catalog_builder){0};
    }
    struct bytes guesses = catalog_finish(&taken);
    struct answer guessed;
    if (catalog_find(guesses, ask->questions[0], &guessed)) {
        close_descriptors(frame);
        answer_from_guesses(line, id, &guessed, guesses);
    } else {
        ask->catalog.n_used = MIN(n_unreported_hits, UINT32_MAX);
        n_unreported_hits = 0;
        note_start(line, job, !file);
        run(line, id, job, frame, guesses);
    }
    buffer_deinit(&taken.bytes);
}

static int take_ask(struct served_line *line, const struct frame *frame)
{
    static struct parser parser;
    static struct ask_job job = {.is_own = true};
    struct cursor in = parser_start(&parser, frame->body, LINE_ASK_MAX_BYTES);
    uint64_t id = decode_uint(&in, UINT64_MAX);
    job.path = decode_bytes(&in);
    ask_decode(&in, &job.ask);
    if (!cursor_require(&in, job.path.size < PATH_MAX))
        return -EPROTO;
    line->last_seen = MAX(line->last_seen, id); /* the reader may not have said so yet */
    if (atomic_compare_exchange_strong(&line->page->offered, &(uint64_t){id}, 0))
        answer(line, id, &job, frame);
    else
        kept_files_attend(NULL);
    return 0;
}

static int take_follow_up(struct served_line *line)
{
    static char copy[LINE_ASK_MAX_BYTES];
    size_t size = line->page->follow_up_size;
    size = MIN(size, sizeof copy);
    following = NULL;
    line->page->follow_up_state = FOLLOW_UP_CLOSED;
    int rc =
        take_ask(line, &(struct frame){.body = {memcpy(copy, line->page->follow_up, size), size}});
    if (rc)
        kept_files_attend(NULL);
    return rc;
}

static int take_from_socket(struct served_line *line)
{
    struct frame frame;
    int rc = channel_receive(&line->channel);
    while (!rc && (rc = channel_next(&line->channel, &frame)) > 0) {
        lines_let_go(false);
        rc = frame.n_fds == 1 ? take_ask(line, &frame) : -EPROTO;
    }
    /* An ask goes in one piece, so a descriptor that is left over is no reader's mistake. */
    return channel_waiting_fds(&line->channel) > 0 ? -EPROTO : rc == -EAGAIN ? 0 : rc;
}

static void serve(struct served_line *line)
{
    latest = line;
    line->has_input = false;
    line->last_seen = MAX(line->last_seen, line->page->last_sent);
    bool is_follow_up = line == following && line->page->follow_up_state == FOLLOW_UP_ASKED;
    if (is_follow_up ? take_follow_up(line) : take_from_socket(line))
        hang_up(line);
}

void lines_serve(void)
{
    latest = NULL;
    if (following && has_ask(following))
        serve(following); /* before another line's ask would make the worker let go */
    for (size_t i = 0; i < n_slots; i++)
        if (has_ask(&lines[i]))
            serve(&lines[i]);
}
