#include "server/store/store_folder.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>

#include "server/store/record_table.h"

#define SUFFIX ".v1"
#define TEMPORARY_SUFFIX ".tmp"
#define ABANDONED_AFTER (3600 * SECOND) /* longer than hosts' clocks usually disagree */
#define MOST_SMALL_FILES 32
#define LEAST_FILES_WHEN_FULL 8 /* so that making room loses little */

_Static_assert(STORE_FORMAT_VERSION == 1, "the suffix names the version");

/* Under sudo, HOME may be another's, who would be left with a cache that they cannot write. */
static int make_folders(const char *root, bool anywhere)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", root) >= PATH_MAX)
        return ENAMETOOLONG;
    struct stat parent = {0};
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (stat(path, &parent) == 0)
            continue;
        if (!anywhere && geteuid() == 0 && parent.st_uid != 0)
            return EPERM;
        if (mkdir(path, S_IRWXU) && errno != EEXIST)
            return errno;
    }
    return 0;
}

int store_folder_open(struct store_folder *folder, const char *root, uid_t uid, bool may_create)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    char path[PATH_MAX];
    folder->fd = -1;
    if (snprintf(path, sizeof path, "%s/%u", root, uid) >= PATH_MAX)
        return ENAMETOOLONG;
    folder->fd = open(path, flags);
    if (folder->fd < 0 && errno == ENOENT && may_create) {
        int error = make_folders(path, folder->is_named);
        if (error)
            return error;
        folder->fd = open(path, flags);
    }
    struct stat status;
    if (folder->fd < 0 || fstat(folder->fd, &status))
        return errno;
    return status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO)) ? 0 : EPERM;
}

void store_folder_close(struct store_folder *folder)
{
    fd_close(&folder->fd);
    vector_deinit(&folder->files);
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
    return unlinkat(folder->fd, name, 0) && errno != ENOENT ? errno : 0;
}

static int newest_first(const void *left, const void *right)
{
    const struct store_file *a = left, *b = right;
    if (a->written_at != b->written_at)
        return a->written_at > b->written_at ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void note_file(struct store_folder *folder, const char *name)
{
    const char *suffix = suffix_of(name);
    bool is_temporary = suffix && strcmp(suffix, TEMPORARY_SUFFIX) == 0;
    struct stat status;
    if (!suffix || (!is_temporary && strcmp(suffix, SUFFIX) != 0) ||
        fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) || !is_ours(&status))
        return;
    int64_t seconds = MIN(MAX(status.st_mtim.tv_sec, 0), INT64_MAX / SECOND - 1);
    struct store_file file = {.size = (uint64_t)status.st_size,
                              .written_at = seconds * SECOND + status.st_mtim.tv_nsec};
    memcpy(file.name, name, STORE_ID_DIGITS + strlen(suffix));
    if (!is_temporary)
        vector_push(&folder->files, file);
    else if (clock_ns(CLOCK_REALTIME) - file.written_at > ABANDONED_AFTER)
        remove_file(folder, name);
}

int store_folder_list(struct store_folder *folder)
{
    vector_clear(&folder->files);
    DIR *listing = open_listing(folder);
    if (!listing)
        return errno;
    for (const struct dirent *entry; (entry = readdir(listing));)
        note_file(folder, entry->d_name);
    closedir(listing);
    if (folder->files.count > 1)
        qsort(folder->files.items, folder->files.count, sizeof(struct store_file), newest_first);
    return folder->files.failed ? ENOMEM : 0;
}

/* Reads it into the room behind `run`. One that is too long is cut, and so found damaged. */
static int read_whole(int fd, struct buffer *run, struct bytes *content)
{
    struct stat status;
    if (fstat(fd, &status))
        return errno;
    if (!is_ours(&status))
        return EPERM;
    size_t size = MIN((uint64_t)status.st_size, STORE_FILE_MAX_BYTES + 1);
    char *room = buffer_reserve(run, size + 1);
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
                      struct buffer *run)
{
    int fd = openat(folder->fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno;
    struct bytes content = {0}, records;
    int error = read_whole(fd, run, &content);
    close(fd);
    if (error || !content.data)
        return error;
    enum file_verdict verdict = store_format_parse(content, &records);
    if (verdict == STORE_FILE_FOREIGN)
        return EPROTO;
    if (verdict == STORE_FILE_DAMAGED) {
        remove_file(folder, file->name);
        return EBADMSG;
    }
    memmove((char *)content.data, records.data, records.size);
    run->size += records.size;
    return 0;
}

static int write_all(int fd, struct bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written < 0)
            return errno;
        bytes = (struct bytes){bytes.data + written, bytes.size - (size_t)written};
    }
    return 0;
}

/* With no fsync: what a crash leaves half written fails its checksum. */
static int write_file(const struct store_folder *folder, struct bytes run, struct store_file *file)
{
    uint64_t id[2];
    if (getrandom(id, sizeof id, 0) != sizeof id)
        return errno;
    char temporary[sizeof file->name], header[STORE_HEADER_BYTES];
    snprintf(temporary, sizeof temporary, "%016" PRIx64 "%016" PRIx64 TEMPORARY_SUFFIX, id[0],
             id[1]);
    snprintf(file->name, sizeof file->name, "%.*s" SUFFIX, STORE_ID_DIGITS, temporary);
    int fd =
        openat(folder->fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return errno;
    store_format_header(run, header);
    int error = write_all(fd, (struct bytes){header, sizeof header});
    if (!error)
        error = write_all(fd, run);
    if (close(fd) && !error)
        error = errno;
    if (!error && renameat(folder->fd, temporary, folder->fd, file->name))
        error = errno;
    if (error)
        remove_file(folder, temporary);
    return error;
}

static uint64_t most_run_bytes(const struct store_folder *folder)
{
    return MIN(STORE_FILE_MAX_BYTES, folder->most_bytes / LEAST_FILES_WHEN_FULL) -
           STORE_HEADER_BYTES;
}

int store_folder_write(const struct store_folder *folder, struct bytes run, store_files *written)
{
    while (run.size > 0) {
        struct bytes front = run_take_front(&run, most_run_bytes(folder));
        if (front.size == 0) { /* one record that no file can hold */
            if (!run_take(&run, &(struct record){0}))
                return EINVAL;
            continue;
        }
        struct store_file file = {0};
        int error = write_file(folder, front, &file);
        if (error)
            return error;
        if (written)
            vector_push(written, file);
    }
    return 0;
}

static bool is_small(const struct store_folder *folder, const struct store_file *file)
{
    return file->size < most_run_bytes(folder) / 2;
}

/* Two daemons that merge the same files make twins, which the next merge makes one. */
static int replace_by_one(const struct store_folder *folder, struct buffer *run,
                          const store_files *sources)
{
    struct bytes catalog = run_to_catalog(buffer_bytes(run));
    run->size = 0;
    run_append_catalog(run, catalog);
    int error =
        !catalog.data || run->failed ? ENOMEM : store_folder_write(folder, buffer_bytes(run), NULL);
    free((char *)catalog.data);
    for (size_t i = 0; !error && i < sources->count; i++)
        error = remove_file(folder, sources->items[i].name);
    return error;
}

static int merge_small_files(const struct store_folder *folder)
{
    struct buffer run = {0};
    store_files sources = {0};
    int error = 0;
    for (size_t i = folder->files.count; !error && i-- > 0;) {
        const struct store_file *file = &folder->files.items[i];
        if (is_small(folder, file) && store_folder_read(folder, file, &run) == 0)
            vector_push(&sources, *file);
        if (run.size >= most_run_bytes(folder) / 2 || (i == 0 && sources.count > 1)) {
            error = replace_by_one(folder, &run, &sources);
            run.size = sources.count = 0;
        }
    }
    buffer_deinit(&run);
    vector_deinit(&sources);
    return error;
}

static int remove_oldest(struct store_folder *folder)
{
    uint64_t total = 0;
    size_t n_kept = 0;
    int error = 0;
    for (size_t i = 0; i < folder->files.count; i++) {
        total += MIN(folder->files.items[i].size, folder->most_bytes + 1);
        if (total <= folder->most_bytes)
            n_kept++;
        else if (!error)
            error = remove_file(folder, folder->files.items[i].name);
    }
    folder->files.count = n_kept;
    return error;
}

int store_folder_tidy(struct store_folder *folder)
{
    int error = store_folder_list(folder);
    if (error || (error = remove_oldest(folder)))
        return error;
    size_t n_small = 0;
    for (size_t i = 0; i < folder->files.count; i++)
        n_small += is_small(folder, &folder->files.items[i]);
    if (n_small <= MOST_SMALL_FILES)
        return 0;
    error = merge_small_files(folder);
    return error ? error : store_folder_list(folder);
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
