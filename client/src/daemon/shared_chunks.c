#include "client/src/daemon/shared_chunks.h"

#include <stdio.h>
#include <sys/mman.h>

#include "client/src/base/lock.h"
#include "client/src/daemon/connection.h"
#include "client/src/daemon/usage.h"
#include "client/src/file/rights.h"
#include "proto/util/control_group.h"
#include "proto/wire/segment.h"

#define JOIN_TIME (250 * MILLISECOND)
#define PAUSE_AFTER_FAILURE SECOND
#define PAUSE_IF_OFF (60 * SECOND)

static void let_go(h5c_client *client)
{
    library_lock();
    descriptor_drop_locked(&client->chunk_cache);
    library_unlock();
}

bool shared_chunks_check_rights(h5c_client *client)
{
    bool are_same = client->rights && rights_hash() == client->rights;
    if (!are_same)
        let_go(client);
    return are_same;
}

static struct descriptor *take_table(h5c_client *client, struct reply *reply)
{
    size_t size = decode_uint(&reply->values, chunk_index_bytes(MOST_CHUNK_SLOTS));
    void *index = NULL;
    if (reply->frame.n_fds != 1 || size < 2 * CHUNK_PAGE_BYTES || size % CHUNK_PAGE_BYTES ||
        segment_map_writable(reply->frame.fds[0], size, &index))
        return NULL;
    madvise(index, size, MADV_DONTDUMP);
    return descriptor_keep_segment(&reply->frame.fds[0], index, size, &client->chunk_cache);
}

/* The pages that a reader fills count against its own control groups, so the daemon needs those. */
static struct descriptor *request_table(h5c_client *client, struct connection *connection,
                                        int64_t *pause)
{
    int fds[1 + MOST_LIMITED_GROUPS] = {open("/", O_PATH | O_CLOEXEC)};
    size_t n_groups;
    if (fds[0] < 0 || !control_groups_open(fds + 1, &n_groups)) {
        fd_close(fds);
        connection_release(client, connection);
        return NULL;
    }
    encode_uint(request_begin(&connection->channel, OP_CHUNKS, 0, 1), client->rights);
    for (size_t i = 0; i <= n_groups; i++)
        channel_give_fd(&connection->channel, &fds[i]);
    struct reply reply;
    int rc = connection_call(connection, monotonic_ns() + MIN(client->timeout, JOIN_TIME), &reply);
    struct descriptor *descriptor = rc || reply.status ? NULL : take_table(client, &reply);
    if (rc == H5C_OK && reply.status == H5C_ERR_UNSUPPORTED)
        *pause = PAUSE_IF_OFF;
    for (size_t i = 0; rc == H5C_OK && i < reply.frame.n_fds; i++)
        fd_close(&reply.frame.fds[i]);
    (rc ? connection_discard : connection_release)(client, connection);
    return descriptor;
}

static bool is_vouched_for(const struct descriptor *descriptor)
{
    const struct chunk_header *header = (const void *)descriptor->view;
    return header->lease > clock_ns(CLOCK_MONOTONIC_COARSE);
}

/* Reports no failure: the read can do without. */
static struct descriptor *join(h5c_client *client)
{
    if (monotonic_ns() < client->joins_chunk_cache_at)
        return NULL;
    struct connection *connection;
    struct descriptor *descriptor = NULL;
    int64_t pause = PAUSE_AFTER_FAILURE;
    /* An idle connection may lead to a daemon that has been replaced. */
    for (int n_tries = 0; !descriptor && n_tries < 2; n_tries++) {
        int64_t started_at = monotonic_ns();
        if (connection_acquire(client, USUAL_DAEMON, ONLY_IF_PROMPT, &connection))
            break;
        if (connection->is_outdated) {
            connection_release(client, connection);
            break;
        }
        descriptor = request_table(client, connection, &pause);
        if (pause == PAUSE_IF_OFF || monotonic_ns() - started_at > JOIN_TIME / 2)
            break;
    }
    if (descriptor && is_vouched_for(descriptor))
        return descriptor;
    descriptor_release(descriptor);
    client->joins_chunk_cache_at = monotonic_ns() + pause;
    return NULL;
}

void shared_chunks_begin(struct shared_chunks *shared, struct source *source)
{
    h5c_client *client = source->client;
    if (shared->source)
        return;
    shared->source = source;
    if (!file_is_settled(source->file) || !source->file->fingerprint ||
        !shared_chunks_check_rights(client))
        return;
    struct descriptor *descriptor = descriptor_use(&client->chunk_cache);
    /* Without its daemon, nothing would make the cache shrink. */
    if (descriptor && !is_vouched_for(descriptor)) {
        let_go(client);
        descriptor_release(descriptor);
        descriptor = NULL;
    }
    if (descriptor || (descriptor = join(client)))
        *shared = (struct shared_chunks){
            descriptor,
            chunk_table_at(descriptor->fd, (void *)descriptor->view, descriptor->view_size),
            source};
}

void shared_chunks_end(struct shared_chunks *shared)
{
    descriptor_release(shared->descriptor);
}

struct chunk_key shared_chunks_key(const struct shared_chunks *shared, struct bytes which)
{
    const struct file *file = shared->source->file;
    struct expected_stamp version = {.stamp = file->stamp, .fingerprint = file->fingerprint};
    return (struct chunk_key){record_key_of(&version, which), chunk_origin_of(&file->stamp)};
}

uint64_t shared_chunks_limit(const struct shared_chunks *shared)
{
    return shared->descriptor ? (uint64_t)shared->table.header->limit * CHUNK_PAGE_BYTES : 0;
}

/* The program may have closed our descriptor, and the number may now be one of its own files. */
static bool is_intact(const struct shared_chunks *shared)
{
    if (descriptor_is_intact(shared->descriptor))
        return true;
    let_go(shared->source->client);
    return false;
}

bool shared_chunks_have(const struct shared_chunks *shared, const struct chunk_key *key)
{
    return shared->descriptor && chunk_table_has(&shared->table, key);
}

bool shared_chunks_read(const struct shared_chunks *shared, const struct chunk_key *key, char *to,
                        size_t offset, size_t size)
{
    bool is_read = chunk_table_read(&shared->table, key, to, offset, size);
    is_read &= is_intact(shared);
    usage_count(shared->source->client, COUNT_CHUNK_HITS, is_read);
    return is_read;
}

static bool admit(const struct shared_chunks *shared, const struct chunk_key *key, size_t size,
                  enum admission admission)
{
    uint64_t n_evicted = 0;
    bool is_admitted = chunk_table_admit(&shared->table, key, size, admission, &n_evicted);
    usage_count(shared->source->client, COUNT_CHUNK_EVICTIONS, n_evicted);
    return is_admitted;
}

bool shared_chunks_admit(const struct shared_chunks *shared, const struct chunk_key *key,
                         size_t size, enum admission admission)
{
    if (!shared->descriptor || !is_intact(shared))
        return false;
    usage_count(shared->source->client, COUNT_CHUNK_MISSES, 1);
    return admit(shared, key, size, admission);
}

/* Sets the note's path, and returns its length or -1. Asking the kernel takes microseconds. */
static ssize_t absolute_path(const struct source *source, struct path_note *note)
{
    const char *path = source->file->path;
    if (*path == '/' && memccpy(note->path, path, '\0', sizeof note->path))
        return (ssize_t)strlen(note->path);
    char link[sizeof "/proc/self/fd/2147483647"];
    snprintf(link, sizeof link, "/proc/self/fd/%d", source->descriptor->fd);
    return readlink(link, note->path, sizeof note->path);
}

/* Lets the daemon see a change or a deletion even if no worker has the file open. */
static void note_path(const struct shared_chunks *shared)
{
    const struct file *file = shared->source->file;
    struct chunk_key key = shared_chunks_key(shared, bytes_of_text("path"));
    if (!filesystem_is_local(file->traits) || chunk_table_has(&shared->table, &key))
        return;
    struct path_note note;
    ssize_t length = absolute_path(shared->source, &note);
    note.stamp = file->stamp;
    size_t size = sizeof note.stamp + (size_t)length;
    if (length > 0 && size < sizeof note && admit(shared, &key, size, ADMIT_PATH))
        chunk_table_put(&shared->table, &key, (struct bytes){(const char *)&note, size}, true);
}

bool shared_chunks_put(const struct shared_chunks *shared, const struct chunk_key *key,
                       struct bytes content)
{
    const struct source *source = shared->source;
    struct file_status status;
    if (!file_is_settled(source->file) || stat_fd(source->descriptor->fd, STAT_CACHED, &status) ||
        !status_matches(&status, &source->file->stamp) || !is_intact(shared))
        return false;
    if (chunk_table_has(&shared->table, key))
        return true; /* another reader was quicker */
    note_path(shared);
    return chunk_table_put(&shared->table, key, content, false);
}
