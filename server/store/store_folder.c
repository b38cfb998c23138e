#include "server/store/store_folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

#include "server/store/record_table.h"

#define SUFFIX ".v1"
#define TEMPORARY_SUFFIX ".tmp"
#define ABANDONED_AFTER (3600 * SECOND) /* longer than hosts' clocks usually disagree */
#define MOST_SMALL_FILES 32
#define LEAST_FILES_WHEN_FULL 8 /* so that making room loses little */

_Static_assert(STORE_FORMAT_VERSION == 1, "the suffix names the version");

/* Asks a file server afresh about each folder on the way: it may have been made on another node. */
static int reach_folder(const char *root, bool may_create, bool anywhere)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", root) >= PATH_MAX)
        return ENAMETOOLONG;
    struct stat parent = {0};
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        stat_path(path, STAT_FRESH, &(struct file_status){0});
        if (stat(path, &parent) == 0)
            continue;
        if (!may_create)
            return errno;
        /* Under sudo, HOME may be another user's, who could not write the cache that we left. */
        if (!anywhere && geteuid() == 0 && parent.st_uid != 0)
            return EPERM;
        if (mkdir(path, S_IRWXU) && errno != EEXIST)
            return errno;
    }
    return 0;
}

int store_folder_open(struct store_folder *folder, bool may_create)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%u", folder->root, folder->uid) >= PATH_MAX)
        return ENAMETOOLONG;
    folder->fd = open(path, flags);
    if (folder->fd < 0 && (errno == ENOENT || errno == ESTALE)) {
        int error = reach_folder(path, may_create, folder->is_named);
        if (error)
            return error;
        folder->fd = open(path, flags);
    }
    struct stat status;
    if (folder->fd < 0 || fstat(folder->fd, &status))
        return errno;
    return status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO)) ? 0 : EPERM;
}

static bool is_ours(const struct stat *status)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* What follows the random part, or NULL if no daemon would give this name. */
static const char *suffix_of(const char *name)
{
    bool has_id = strspn(name, "0123456789abcdef") == STORE_ID_DIGITS;
    return has_id && name[STORE_ID_DIGITS] == '.' ? name + STORE_ID_DIGITS : NULL;
}

static DIR *open_listing(const struct store_folder *folder)
{
    stat_fd(folder->fd, STAT_FRESH, &(struct file_status){0}); /* or NFS may give an old listing */
    int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing && fd >= 0) {
        close(fd);
        errno = ENOMEM;
    }
    return listing;
}

static int remove_file(const struct store_folder *folder, const char *name)
{
    return unlinkat(folder->fd, name, 0) && errno != ENOENT && errno != ESTALE ? errno : 0;
}

static int newest_first(const void *left, const void *right)
{
    const struct store_file *a = left, *b = right;
    if (a->written_at != b->written_at)
        return a->written_at > b->written_at ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct store_file *)left)->name,
                  ((const struct store_file *)right)->name);
}

static void note_file(struct store_folder *folder, const char *name, const store_files *known)
{
    const char *suffix = suffix_of(name);
    bool is_temporary = suffix && strcmp(suffix, TEMPORARY_SUFFIX) == 0;
    struct stat status;
    if (!suffix || (!is_temporary && strcmp(suffix, SUFFIX) != 0) ||
        fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) || !is_ours(&status))
        return;
    int64_t seconds = MIN(MAX(status.st_mtim.tv_sec, 0), INT64_MAX / SECOND - 1);
    struct store_file file = {.is_late = known->count > 0};
    memcpy(file.name, name, STORE_ID_DIGITS + strlen(suffix));
    const struct store_file *old =
        known->count ? bsearch(&file, known->items, known->count, sizeof file, by_name) : NULL;
    if (old && !old->has_failed)
        file = *old;
    file.size = (uint64_t)status.st_size;
    file.written_at = seconds * SECOND + status.st_mtim.tv_nsec;
    if (!is_temporary)
        vector_push(&folder->files, file);
    else if (clock_ns(CLOCK_REALTIME) - file.written_at > ABANDONED_AFTER)
        remove_file(folder, name);
}

int store_folder_list(struct store_folder *folder)
{
    DIR *listing = folder->fd < 0 ? NULL : open_listing(folder);
    if (!listing && folder->fd >= 0)
        return errno;
    store_files known = folder->files;
    folder->files = (store_files){0};
    if (known.count > 1)
        qsort(known.items, known.count, sizeof *known.items, by_name);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        note_file(folder, entry->d_name, &known);
    if (listing)
        closedir(listing);
    vector_deinit(&known);
    if (folder->files.count > 1)
        qsort(folder->files.items, folder->files.count, sizeof(struct store_file), newest_first);
    return folder->files.failed ? ENOMEM : 0;
}

static int open_file(const struct store_folder *folder, const char *name, int *fd, uint64_t *size)
{
    struct stat status;
    *fd = openat(folder->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, &status))
        return errno;
    *size = (uint64_t)status.st_size;
    return is_ours(&status) ? 0 : EPERM;
}

/* Reads a file into the room behind `batch`. */
static int read_whole(int fd, size_t size, struct buffer *batch, struct bytes *content)
{
    char *room = buffer_reserve(batch, size + 1);
    if (!room)
        return ENOMEM;
    for (*content = (struct bytes){room, 0}; content->size < size;) {
        ssize_t got = pread(fd, room + content->size, size - content->size, (off_t)content->size);
        if (got <= 0)
            return got < 0 ? errno : 0;
        content->size += (size_t)got;
    }
    return 0;
}

int store_folder_read(const struct store_folder *folder, const struct store_file *file,
                      struct buffer *batch)
{
    uint64_t size = 0;
    struct bytes content = {0}, records;
    int fd, error = open_file(folder, file->name, &fd, &size);
    if (!error) /* a file that is too long is cut, and so found damaged */
        error = read_whole(fd, MIN(size, STORE_FILE_MAX_BYTES + 1), batch, &content);
    fd_close(&fd);
    if (error || !content.data)
        return error;
    enum file_health health = store_format_parse(content, file->name, &records);
    if (health == STORE_FILE_FOREIGN)
        return EPROTO;
    if (health == STORE_FILE_DAMAGED) {
        remove_file(folder, file->name);
        return EBADMSG;
    }
    memmove((char *)content.data, records.data, records.size);
    batch->size += records.size;
    return 0;
}

void store_folder_search(const struct store_folder *folder, struct store_file *file,
                         record_keys *keys, struct buffer *batch)
{
    int fd, error = open_file(folder, file->name, &fd, &(uint64_t){0});
    uint32_t n_buckets = error ? 0 : store_format_count_buckets(fd, file->name);
    bool is_sound = n_buckets > 0;
    struct buffer bucket = {0};
    size_t n_wanted = keys->count;
    for (size_t i = n_wanted; is_sound && i-- > 0;) {
        is_sound = store_format_read_bucket(fd, n_buckets, &keys->items[i], &bucket);
        struct record record;
        for (struct bytes rest = buffer_bytes(&bucket); is_sound && batch_take(&rest, &record);) {
            if (memcmp(&record.key, &keys->items[i], sizeof record.key) != 0)
                continue;
            batch_append(batch, &record);
            keys->items[i] = keys->items[--keys->count];
            break;
        }
    }
    file->n_hits += keys->count < n_wanted;
    buffer_deinit(&bucket);
    fd_close(&fd);
    file->lacks_index = !is_sound;
}

/*
 * The name is random and the time is now, unless `file` has them. No fsync is needed: what a crash
 * leaves half written fails its checksums.
 */
static int write_file(const struct store_folder *folder, struct bytes batch,
                      struct store_file *file)
{
    uint64_t id[2];
    if (getrandom(id, sizeof id, 0) != sizeof id)
        return errno;
    char temporary[sizeof file->name];
    snprintf(temporary, sizeof temporary, "%016" PRIx64 "%016" PRIx64 TEMPORARY_SUFFIX, id[0],
             id[1]);
    if (!*file->name)
        snprintf(file->name, sizeof file->name, "%.*s" SUFFIX, STORE_ID_DIGITS, temporary);
    /* Under O_EXCL, NFS 3 gives the file a bogus time for a moment, and it looks abandoned. */
    int fd = openat(folder->fd, temporary, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
    if (fd < 0)
        return errno;
    struct buffer content = {0};
    int error = store_format_build(batch, file->name, &content)
                    ? bytes_write(fd, buffer_bytes(&content))
                    : ENOMEM;
    buffer_deinit(&content);
    if (close(fd) && !error)
        error = errno;
    if (!error && renameat(folder->fd, temporary, folder->fd, file->name))
        error = errno;
    if (error)
        remove_file(folder, temporary);
    struct timespec time = {file->written_at / SECOND, file->written_at % SECOND};
    if (!error && file->written_at)
        utimensat(folder->fd, file->name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
    return error;
}

/* The names follow from the old one, so daemons that do this at once leave no duplicates. */
void store_folder_add_index(const struct store_folder *folder, const struct store_file *file,
                            struct bytes batch)
{
    struct bytes front = batch_take_front(&batch, store_format_room(STORE_FILE_MAX_BYTES));
    struct store_file same = *file, overflow = *file;
    overflow.name[0] = file->name[0] == '0' ? '1' : '0';
    if (front.size > 0 && (batch.size == 0 || write_file(folder, batch, &overflow) == 0))
        write_file(folder, front, &same);
}

static uint64_t most_batch_bytes(const struct store_folder *folder)
{
    return store_format_room(MIN(STORE_FILE_MAX_BYTES, folder->most_bytes / LEAST_FILES_WHEN_FULL));
}

int store_folder_write(struct store_folder *folder, struct bytes batch, bool is_loaded)
{
    while (batch.size > 0) {
        struct bytes front = batch_take_front(&batch, most_batch_bytes(folder));
        if (front.size == 0) { /* one record that no file can hold */
            if (!batch_take(&batch, &(struct record){0}))
                return EINVAL;
            continue;
        }
        struct store_file file = {.is_loaded = true};
        int error = write_file(folder, front, &file);
        if (error)
            return error;
        if (is_loaded)
            vector_push(&folder->files, file);
    }
    return 0;
}

static bool is_small(const struct store_folder *folder, const struct store_file *file)
{
    return file->size < most_batch_bytes(folder) / 2;
}

/*
 * Several daemons may merge the same files at once, and their copies would crowd the store. So only
 * the daemon that removes the first source keeps its file, and the others get EALREADY.
 */
static int replace_by_one(const struct store_folder *folder, struct buffer *batch,
                          const store_files *sources)
{
    struct catalog_builder builder = {0};
    struct bytes catalog = batch_to_catalog(buffer_bytes(batch), &builder); /* each key once */
    batch->size = 0;
    batch_append_catalog(batch, catalog);
    struct store_file merged = {0};
    int error = builder.bytes.failed || batch->failed
                    ? ENOMEM
                    : write_file(folder, buffer_bytes(batch), &merged);
    buffer_deinit(&builder.bytes);
    if (!error && unlinkat(folder->fd, sources->items[0].name, 0)) {
        remove_file(folder, merged.name);
        return EALREADY;
    }
    for (size_t i = 1; !error && i < sources->count; i++)
        error = remove_file(folder, sources->items[i].name);
    return error;
}

static int merge_small_files(const struct store_folder *folder)
{
    struct buffer batch = {0};
    store_files sources = {0};
    int error = 0;
    for (size_t i = folder->files.count; !error && i-- > 0;) {
        const struct store_file *file = &folder->files.items[i];
        if (is_small(folder, file) && store_folder_read(folder, file, &batch) == 0)
            vector_push(&sources, *file);
        if (sources.count > 1 && (i == 0 || batch.size >= most_batch_bytes(folder) / 2)) {
            error = replace_by_one(folder, &batch, &sources);
            batch.size = sources.count = 0;
        }
    }
    buffer_deinit(&batch);
    vector_deinit(&sources);
    return error;
}

static int remove_oldest(struct store_folder *folder, uint64_t *dropped_bytes)
{
    uint64_t total = 0;
    size_t n_kept = 0;
    int error = 0;
    for (size_t i = 0; i < folder->files.count; i++) {
        const struct store_file *file = &folder->files.items[i];
        total += MIN(file->size, folder->most_bytes + 1);
        if (total <= folder->most_bytes)
            n_kept++;
        else if (!error && !(error = remove_file(folder, file->name)))
            *dropped_bytes += MIN(file->size, STORE_FILE_MAX_BYTES);
    }
    folder->files.count = n_kept;
    return error;
}

int store_folder_tidy(struct store_folder *folder, uint64_t *dropped_bytes)
{
    int error = store_folder_list(folder);
    if (error || (error = remove_oldest(folder, dropped_bytes)))
        return error;
    size_t n_small = 0;
    for (size_t i = 0; i < folder->files.count; i++)
        n_small += is_small(folder, &folder->files.items[i]);
    if (n_small <= MOST_SMALL_FILES)
        return 0;
    error = merge_small_files(folder);
    return error && error != EALREADY ? error : store_folder_list(folder);
}

int store_folder_clear(const struct store_folder *folder)
{
    DIR *listing = open_listing(folder);
    if (!listing)
        return errno;
    int error = 0;
    for (const struct dirent *entry; !error && (entry = readdir(listing));)
        if (suffix_of(entry->d_name))
            error = remove_file(folder, entry->d_name);
    closedir(listing);
    return error;
}
