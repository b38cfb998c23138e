#include "client/src/file/source.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "client/src/file/filesystem.h"
#include "client/src/file/rights.h"
#include "client/src/file/stamp_age.h"
#include "proto/model/pinned_name.h"
#include "proto/rpc/record.h"

#define LONGEST_READ_BYTES (32 * MIB) /* between two checks for an interruption */
#define CACHED_STAT_TIME (50 * MILLISECOND)
#define LOOP_MAJOR 7
#define READABLE_BY_ALL (S_IRUSR | S_IRGRP | S_IROTH)

static void destroy_file(struct node *node)
{
    struct file *file = CONTAINER_OF(node, struct file, node);
    descriptor_drop_locked(&file->descriptor);
    free(file);
}

enum stat_freshness freshness_after_open(unsigned traits)
{
    bool is_known = filesystem_is_local(traits) || traits & FS_REMOTE;
    return is_known && !(traits & FS_MADE_UP_STAMPS) ? STAT_CACHED : exact_freshness(traits);
}

int source_stat(struct source *source, enum stat_freshness freshness, struct file_status *status)
{
    int error = -stat_fd(source->descriptor->fd, freshness, status);
    if (error)
        return fail_errno(error, "cannot stat");
    if (!S_ISREG(status->mode))
        return FAIL(H5C_ERR_NOT_HDF5, "not an HDF5 file: it is a %s",
                    S_ISDIR(status->mode) ? "folder" : "pipe or a device");
    if (!source->pin) { /* a pin's descriptor has these already, and other threads read them */
        source->descriptor->device = status->stamp.device;
        source->descriptor->inode = status->stamp.inode;
        source->descriptor->mount = status->mount;
    }
    return H5C_OK;
}

/* Disk images can share inode numbers, times and a device, so their stamps need the mount. */
static uint64_t mount_for_stamp(const struct file_status *status, unsigned traits)
{
    const struct stamp *stamp = &status->stamp;
    bool may_be_image = traits & FS_IMAGE || major(stamp->device) == LOOP_MAJOR ||
                        (traits & FS_OWN_CLOCK && stamp_is_coarse(stamp)) ||
                        (traits & FS_OVERLAY && status->mount);
    if (!may_be_image || status->mount)
        return may_be_image ? status->mount : 0;
    uint64_t invented = (uint64_t)monotonic_ns();
    (void)!getrandom(&invented, sizeof invented, GRND_NONBLOCK);
    return invented | INVENTED_MOUNT;
}

static enum readers readers_by_mode(mode_t mode, unsigned traits)
{
    return filesystem_is_local(traits) && (mode & READABLE_BY_ALL) == READABLE_BY_ALL
               ? READERS_UNKNOWN
               : READERS_SOME;
}

/* Waits for the file's second use, which many never get. A change of the ACL moves the stamp. */
static void check_for_acl(struct file *file, const struct descriptor *descriptor)
{
    if (file->readers != READERS_UNKNOWN)
        return;
    bool has_no_acl = fgetxattr(descriptor->fd, "system.posix_acl_access", NULL, 0) < 0 &&
                      (errno == ENODATA || errno == EOPNOTSUPP);
    file->readers = has_no_acl && descriptor_is_intact(descriptor) ? READERS_ALL : READERS_SOME;
}

/* 0 if this version cannot be cached. A read error is left for the real reads to report. */
static uint64_t take_fingerprint(const struct file *file, int fd, uint64_t volume)
{
    const struct stamp *stamp = &file->stamp;
    /* If another machine's clock made the stamp, the daemon may know it to be older than we do. */
    bool is_live = file_age(file) < STAMP_SETTLE_TIME && stamp_is_ours(stamp, file->traits);
    if (is_live || !volume || file->traits & FS_MADE_UP_STAMPS || stamp->mount & INVENTED_MOUNT)
        return 0;
    char head[FINGERPRINT_BYTES];
    size_t size = MIN(stamp->size, sizeof head);
    if (pread(fd, head, size, 0) != (ssize_t)size)
        return 0;
    return record_fingerprint((struct bytes){head, size}, volume);
}

int source_identify(struct source *source, const char *path, struct file_status *status)
{
    size_t path_size = strlen(path);
    int fd = source->descriptor->fd, rc = source_stat(source, STAT_CACHED, status);
    uint64_t volume = 0;
    unsigned traits = rc ? 0 : filesystem_traits(fd, status, &volume);
    if (!rc && freshness_after_open(traits) != STAT_CACHED)
        rc = source_stat(source, exact_freshness(traits), status);
    /* NFS 4 can open a stale handle by a cached name. Only a call on the path looks it up anew. */
    if (rc == H5C_ERR_CHANGED)
        (void)stat_path(path, STAT_FRESH, status);
    struct file *file = rc ? NULL : malloc(sizeof *file + path_size + 1);
    if (!file)
        return rc ? rc : FAIL_NO_MEMORY();
    *file = (struct file){.stamp = status->stamp,
                          .mount = status->mount,
                          .traits = traits,
                          .opener = rights_identity(),
                          .made_by = stamp_made_by(source->client, path, status, traits),
                          .readers = readers_by_mode(status->mode, traits)};
    file->stamp.mount = mount_for_stamp(status, traits);
    file->fingerprint = take_fingerprint(file, fd, volume);
    node_init(&file->node, sizeof *file + path_size, destroy_file);
    memcpy(file->path, path, path_size + 1);
    source->file = file;

    /* The age now counts, not that at the stat, because the proof of freshness is still to come. */
    source->within_tick = stamp_trust(&file->stamp, traits, file_age(file)) == TRUST_NONE;
    return H5C_OK;
}

int source_open_anew(const char *path, struct source *source)
{
    struct file_status status;
    source->was_just_opened = true;
    int rc = descriptor_open_briefly(source->client, path, &source->descriptor);
    if (rc || (rc = source_identify(source, path, &status)))
        source_close(source);
    else
        source->descriptor->is_remote = !filesystem_is_local(source->file->traits);
    return rc;
}

static int reopen(struct source *source)
{
    const struct file *file = source->file;
    struct file_status status;
    source->was_just_opened = true;
    int rc = descriptor_open(source->client, file->path, &source->descriptor);
    if (rc == H5C_OK)
        rc = source_stat(source, freshness_after_open(file->traits), &status);
    if (rc == H5C_OK && !file_matches(file, &status))
        rc = FAIL(H5C_ERR_CHANGED, "the file has changed");
    if (rc == H5C_OK) {
        source->descriptor->is_remote = !filesystem_is_local(file->traits);
        return H5C_OK;
    }
    descriptor_release(source->descriptor);
    source->descriptor = NULL;
    return rc;
}

static bool may_read_cached(const struct source *source)
{
    const struct file *file = source->file;
    int fd = source->descriptor->fd;
    bool is_opener = file->opener && file->opener == rights_identity();
    bool may_skip_proof = source->client->max_age > 0;
    /* Without the proof's stat of the path, nothing else checks the rights to its folders. */
    if (may_skip_proof && !is_opener)
        return rights_allow(-1, file->path);
    if (file->readers == READERS_ALL && !may_skip_proof)
        return true;
    if (filesystem_is_local(file->traits) || !is_opener)
        return rights_allow(fd, file->path);
    /* Skip a check that may take a round trip: the opener loses a right only if the stamp moves. */
    struct file_status status;
    return !may_skip_proof ||
           (stat_fd(fd, STAT_CACHED, &status) == 0 && status_matches(&status, &file->stamp));
}

/* Whether the program could open the remembered version now. A stat needs no right to read. */
static bool may_reuse(struct source *source)
{
    struct file *file = source->file;
    if (file->readers == READERS_ALL && !(file->stamp.mount & INVENTED_MOUNT) &&
        !source->client->max_age)
        return true;
    source->descriptor = descriptor_use(&file->descriptor);
    if (source->descriptor)
        check_for_acl(file, source->descriptor);
    if (!source->descriptor || !may_read_cached(source)) {
        descriptor_release(source->descriptor);
        source->descriptor = NULL;
        if (file->stamp.mount & INVENTED_MOUNT || reopen(source))
            return false;
    }
    check_for_acl(file, source->descriptor);
    return true;
}

/* A warm read will need these two, and can look up its dataset while they come. */
static void prefetch_parts(const h5c_client *client, struct file *file)
{
    __builtin_prefetch(__atomic_load_n(&file->descriptor, __ATOMIC_RELAXED));
    __builtin_prefetch(
        &client->counters->hit_slots[atomic_load_explicit(&file->hit_slot, memory_order_relaxed)]);
}

int source_open(h5c_client *client, const char *path, struct source *source)
{
    *source = (struct source){.client = client, .name = path};
    if (pinned_name_path(path))
        return source_open_pinned(source);
    source->file = (struct file *)cache_find(&client->files, bytes_of_text(path));
    if (source->file)
        prefetch_parts(client, source->file);
    if (source->file && may_reuse(source))
        return H5C_OK;
    if (source->file) {
        file_forget(source->file);
        source_close(source);
    }
    int rc = source_open_anew(path, source);
    if (rc == H5C_ERR_NO_FILE && (rc = source_open_multi_file(path, source)))
        source_close(source);
    return rc;
}

int source_need_descriptor(struct source *source)
{
    struct file *file = source->file;
    if (source->descriptor || (source->descriptor = descriptor_use(&file->descriptor)))
        return H5C_OK;
    return reopen(source);
}

void file_forget(struct file *file)
{
    if (atomic_exchange(&file->state, FILE_LIVE) == FILE_SETTLED)
        cache_remove(&file->node);
}

static bool path_names(struct file *file, enum stat_freshness freshness)
{
    struct file_status status;
    bool current = stat_path(file->path, freshness, &status) == 0;
    if (current && file->state == FILE_GROWING) {
        struct stamp now = stamp_like(&status, &file->stamp);
        current = stamp_same_file(&now, &file->stamp) && now.size >= file->stamp.size;
    } else if (current) {
        current = file_matches(file, &status);
    }
    if (!current)
        file_forget(file);
    return current;
}

bool source_open_recent(h5c_client *client, const char *path, struct source *source)
{
    *source = (struct source){.client = client, .name = path};
    if (pinned_name_path(path))
        return source_open_pinned(source) == H5C_OK;
    struct file *file = source->file =
        (struct file *)cache_find(&client->files, bytes_of_text(path));
    if (file && file->traits & FS_REMOTE && file_was_proven_within(file, CACHED_STAT_TIME) &&
        may_reuse(source) && path_names(file, STAT_CACHED))
        return true;
    source_close(source);
    return false;
}

bool file_is_current_within(struct file *file, int64_t max_age)
{
    /* A relative path is checked all the same, since the program may have changed its folder. */
    if (max_age > 0 && file_is_settled(file) && file_was_proven_within(file, max_age))
        return *file->path == '/' || path_names(file, STAT_CACHED);
    /* Date the proof from before the stat, however late the server answers. */
    int64_t now = max_age > 0 || file->traits & FS_REMOTE ? monotonic_ns() : 0;
    bool current = path_names(file, exact_freshness(file->traits));
    if (now)
        file->proven_at = current ? now : 0;
    return current;
}

bool source_is_current(struct source *source, int64_t max_age)
{
    struct file *file = source->file;
    if (!source->pin)
        return file_is_current_within(file, max_age);
    /* A pin's proof says nothing of the path, so it has a time of its own. */
    int64_t now = max_age > 0 && !source->pin->is_held ? monotonic_ns() : 0,
            proven_at = source->pin->proven_at;
    if (now && proven_at && now - proven_at < max_age && file_is_settled(file))
        return true;
    bool is_current = pin_shows(source->pin, source->descriptor, &file->stamp);
    if (now || !is_current)
        source->pin->proven_at = is_current ? now : 0;
    if (!is_current)
        file_forget(file);
    return is_current;
}

bool source_is_current_by_descriptor(struct source *source)
{
    const struct file *file = source->file;
    if (source->pin)
        return !source->client->max_age && file_is_settled(file) && source_is_current(source, 0);
    struct file_status status;
    return source->is_proven = source->was_just_opened && source->descriptor &&
                               !source->client->max_age && file->traits & FS_OWN_CLOCK &&
                               file_is_settled(file) &&
                               stat_fd(source->descriptor->fd, STAT_FRESH, &status) == 0 &&
                               status_matches(&status, &file->stamp);
}

/* Always cache the descriptor of an invented mount, since its answers are lost with it. */
static void offer_descriptor(const struct source *source)
{
    struct file *file = source->file;
    struct descriptor *descriptor = source->descriptor;
    if (descriptor->is_shared)
        return;
    descriptor->is_proven = source->is_proven;
    if (file_is_settled(file) && (file->stamp.mount & INVENTED_MOUNT
                                      ? descriptor_make_lasting(descriptor)
                                      : space_can_spare(descriptor->fd, &file->stamp, file->traits,
                                                        descriptors_count_cached() + 1)))
        descriptor_keep(descriptor, &file->descriptor);
}

void source_close(struct source *source)
{
    for (size_t i = 0; i < source->members.count; i++)
        source_close(&source->members.items[i]);
    free(source->members.items);
    if (source->descriptor && source->file && !source->pin)
        offer_descriptor(source);
    descriptor_release(source->descriptor);
    descriptor_release(source->unlocked);
    source_leave_file(source);
    node_unref((struct node *)source->pin);
    *source = (struct source){.client = source->client, .name = source->name};
}

void source_note_reply(struct source *source, uint64_t flags)
{
    struct file *file = source->file;
    file->n_opens += (flags & REPLY_OPENED) != 0;
    file->n_known_replies += (flags & REPLY_KNOWN) != 0;
    enum file_state state = flags & REPLY_SWMR                                       ? FILE_GROWING
                            : flags & REPLY_LIVE || file->traits & FS_MADE_UP_STAMPS ? FILE_LIVE
                                                                                     : FILE_SETTLED;
    if (file->state != FILE_NEW) {
        if (file->state != state)
            file_forget(file);
        return;
    }
    file->state = state;
    if (state == FILE_SETTLED) {
        source->within_tick = false;
        node_ref(&file->node);
        struct node *parent = source->belongs_to_pin ? &source->pin->node : &source->client->files;
        node_unref(
            cache_add(&source->client->layouts, parent, &file->node, bytes_of_text(file->path)));
    }
}

bool source_settle(struct source *source)
{
    const struct file *file = source->file;
    if (file->state == FILE_NEW &&
        stamp_trust(&file->stamp, file->traits, file_age(file)) == TRUST_SETTLED) {
        await_running_write(source->descriptor->fd);
        source_note_reply(source, 0);
    }
    return file_is_settled(file);
}

void source_inspect_raw(struct source *source)
{
    if (source->file->state == FILE_NEW && !source_settle(source)) {
        await_running_write(source->descriptor->fd);
        source_note_reply(source, REPLY_LIVE);
    }
}

void source_note_bytes(struct source *source, const void *data, size_t size)
{
    if (source->within_tick)
        source->digest += hash_bytes(data, size);
}

int source_read(struct source *source, void *buffer, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        int rc = check_interruption(source->client);
        if (rc)
            return rc;
        ssize_t got = offset > (uint64_t)INT64_MAX - size
                          ? 0
                          : pread(source->descriptor->fd, (char *)buffer + done,
                                  MIN(size - done, LONGEST_READ_BYTES), (off_t)(offset + done));
        if (got == 0)
            return FAIL(H5C_ERR_CORRUPT,
                        "the file is truncated: %zu bytes at %" PRIu64 " lie past its end", size,
                        offset);
        if (got < 0 && errno != EINTR)
            return fail_errno(errno, "cannot read");
        done += (size_t)MAX(got, 0);
    }
    source_note_bytes(source, buffer, size);
    return H5C_OK;
}

bool source_has_cached(const struct source *source, uint64_t offset)
{
    char byte;
    struct iovec probe = {&byte, 1};
    return preadv2(source->descriptor->fd, &probe, 1, (off_t)offset, RWF_NOWAIT) >= 0 ||
           errno != EAGAIN;
}

void source_readahead(const struct source *source, uint64_t offset, uint64_t size)
{
    /* The kernel's own read-ahead takes over within a long read. */
    posix_fadvise(source->descriptor->fd, (off_t)offset, (off_t)MIN(size, MIB),
                  POSIX_FADV_WILLNEED);
}
