#include "client/ctl/admin/evict_targets.h"

#include <dirent.h>
#include <libgen.h>
#include <sys/sysmacros.h>

#include "client/ctl/format/json_value.h"
#include "proto/util/text.h"

#define DELETED_MARK " (deleted)"

/* A set is a JSON object whose keys are any bytes. NULL is an empty set. */
static void set_add(json_t **set, const void *key, size_t size)
{
    if (!*set)
        *set = allocated(json_object());
    require_memory(json_object_setn_new_nocheck(*set, key, size, json_null()) == 0);
}

/* As realpath, but the end of the path may be missing. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT || !*path || strcmp(path, ".") == 0)
        return resolved;
    char *head = allocated(strdup(path)), *tail = allocated(strdup(path));
    char *folder = resolve(dirname(head));
    if (folder && asprintf(&resolved, "%s/%s", folder[1] ? folder : "", basename(tail)) < 0)
        resolved = NULL;
    free(folder);
    free(head);
    free(tail);
    return resolved;
}

int targets_add_path(struct evict_targets *targets, const char *path)
{
    struct file_status status;
    int error = -stat_path(path, STAT_FRESH, &status);
    if (error && error != ENOENT)
        return error;
    char *resolved = resolve(path);
    if (!resolved)
        return errno;
    set_add(&targets->paths, resolved, strlen(resolved));
    free(resolved);
    if (!error && S_ISDIR(status.mode))
        set_add(&targets->folder_devices, &status.stamp.device, sizeof(uint64_t));
    else if (!error)
        targets_add_id(targets, (struct file_id){status.stamp.device, status.stamp.inode});
    return error;
}

void targets_add_id(struct evict_targets *targets, struct file_id id)
{
    set_add(&targets->ids, &id, sizeof id);
}

void targets_deinit(struct evict_targets *targets)
{
    json_decref(targets->ids);
    json_decref(targets->paths);
    json_decref(targets->folder_devices);
}

bool targets_cover(const struct evict_targets *targets, struct file_id id, const char *path)
{
    if (json_object_getn(targets->ids, (const char *)&id, sizeof id))
        return true;
    if (*path != '/')
        return false;
    size_t length = strlen(path) - (text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
    for (const char *end = path + length; end; end = memrchr(path, '/', (size_t)(end - path)))
        if (json_object_getn(targets->paths, path, (size_t)(end - path)))
            return true;
    return json_object_get(targets->paths, "/");
}

bool targets_may_cover(const struct evict_targets *targets, struct file_id id, const char *path)
{
    if (!targets->folder_devices)
        return false;
    struct stat status;
    if (stat(path, &status) || status.st_dev != id.device || status.st_ino != id.inode)
        return true;
    /* A file with several hard links may have one in a target folder on the same device. */
    return status.st_nlink > 1 &&
           json_object_getn(targets->folder_devices, (const char *)&id.device, sizeof id.device);
}

/* Both search_ functions add the paths of targets to a set, and return 0 or an errno. */
static int search_descriptors(pid_t pid, const struct evict_targets *targets, json_t **paths)
{
    char name[32];
    snprintf(name, sizeof name, "/proc/%d/fd", pid);
    DIR *folder = opendir(name);
    if (!folder)
        return errno;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char path[PATH_MAX] = "";
        struct statx status;
        if (readlinkat(dirfd(folder), entry->d_name, path, sizeof path - 1) <= 0 ||
            statx(dirfd(folder), entry->d_name, STAT_CACHED, STATX_TYPE | STATX_INO, &status) ||
            !S_ISREG(status.stx_mode))
            continue;
        uint64_t device = makedev(status.stx_dev_major, status.stx_dev_minor);
        if (targets_cover(targets, (struct file_id){device, status.stx_ino}, path))
            set_add(paths, path, strlen(path));
    }
    closedir(folder);
    return 0;
}

static int search_mappings(pid_t pid, const struct evict_targets *targets, json_t **paths)
{
    char name[32], *line = NULL;
    snprintf(name, sizeof name, "/proc/%d/maps", pid);
    FILE *maps = fopen(name, "r");
    if (!maps)
        return errno;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        unsigned major, minor;
        unsigned long long inode;
        int path_at = 0;
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%*s %*s %*s %x:%x %llu %n", &major, &minor, &inode, &path_at) != 3)
            continue;
        const char *path = line + path_at;
        if (inode && targets_cover(targets, (struct file_id){makedev(major, minor), inode}, path))
            set_add(paths, path, strlen(path));
    }
    free(line);
    fclose(maps);
    return 0;
}

static json_t *files_held_by(pid_t pid, const struct evict_targets *targets)
{
    json_t *paths = NULL, *files = allocated(json_array()), *unused;
    int error = pid ? search_descriptors(pid, targets, &paths) : EACCES;
    if (!error)
        error = search_mappings(pid, targets, &paths);
    const char *path;
    json_object_foreach (paths, path, unused)
        json_push(files, json_from_text(path));
    json_decref(paths);
    if (!error || error == ENOENT || error == ESRCH) /* the process has just exited */
        return files;
    json_decref(files);
    return json_null();
}

json_t *holders_find(const known_clients *clients, const struct evict_targets *targets)
{
    json_t *holders = allocated(json_array());
    for (size_t i = 0; i < clients->count; i++) {
        json_t *files = files_held_by(clients->items[i].pid, targets);
        if (json_is_array(files) && json_array_size(files) == 0) {
            json_decref(files);
            continue;
        }
        json_t *holder = json_from_known_client(&clients->items[i]);
        json_put(holder, "files", files);
        json_push(holders, holder);
    }
    return holders;
}
