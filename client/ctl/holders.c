#include "client/ctl/holders.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "client/ctl/command.h"
#include "client/ctl/json_value.h"

/* `paths` is an object that serves as a set. */
static void consider(const struct targets *targets, struct file_id id, const char *path,
                     json_t *paths)
{
    if (targets_cover(targets, id, path))
        allocated(json_object_set_new_nocheck(paths, path, json_null()) == 0 ? paths : NULL);
}

/* Both return 0 or an errno. */
static int search_descriptors(pid_t pid, const struct targets *targets, json_t *paths)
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
        consider(targets, (struct file_id){device, status.stx_ino}, path, paths);
    }
    closedir(folder);
    return 0;
}

static int search_mappings(pid_t pid, const struct targets *targets, json_t *paths)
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
        if (sscanf(line, "%*s %*s %*s %x:%x %llu %n", &major, &minor, &inode, &path_at) == 3 &&
            inode)
            consider(targets, (struct file_id){makedev(major, minor), inode}, line + path_at,
                     paths);
    }
    free(line);
    fclose(maps);
    return 0;
}

static json_t *files_held_by(pid_t pid, const struct targets *targets)
{
    json_t *paths = allocated(json_object()), *files = allocated(json_array()), *unused;
    int error = pid ? search_descriptors(pid, targets, paths) : EACCES;
    if (!error)
        error = search_mappings(pid, targets, paths);
    const char *path;
    json_object_foreach (paths, path, unused)
        json_push(files, json_from_text(path));
    json_decref(paths);
    if (!error || error == ENOENT || error == ESRCH) /* it has just exited */
        return files;
    json_decref(files);
    return json_null();
}

json_t *holders_find(const struct known_clients *clients, const struct targets *targets)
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
