#include "client/ctl/targets.h"

#include <errno.h>
#include <libgen.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/command.h"

#define DELETED_MARK " (deleted)"

static int compare_ids(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct file_id));
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* Takes over `key`. */
static void insert(void **tree, void *key, comparison_fn_t compare)
{
    if (*(void **)allocated(tsearch(key, tree, compare)) != key)
        free(key);
}

static void insert_id(void **tree, struct file_id id)
{
    insert(tree, memcpy(allocated(malloc(sizeof id)), &id, sizeof id), compare_ids);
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

int targets_add_path(struct targets *targets, const char *path)
{
    struct file_status status;
    int error = -stat_path(path, STAT_FRESH, &status);
    if (error && error != ENOENT)
        return error;
    char *resolved = resolve(path);
    if (!resolved)
        return errno;
    insert(&targets->paths, resolved, compare_paths);
    if (!error && S_ISDIR(status.mode))
        insert_id(&targets->folder_devices, (struct file_id){.device = status.stamp.device});
    else if (!error)
        targets_add_id(targets, (struct file_id){status.stamp.device, status.stamp.inode});
    return error;
}

void targets_add_id(struct targets *targets, struct file_id id)
{
    insert_id(&targets->ids, id);
}

void targets_deinit(struct targets *targets)
{
    tdestroy(targets->ids, free);
    tdestroy(targets->paths, free);
    tdestroy(targets->folder_devices, free);
}

bool targets_cover(const struct targets *targets, struct file_id id, const char *path)
{
    if (tfind(&id, &targets->ids, compare_ids))
        return true;
    if (*path != '/')
        return false;
    size_t length = strlen(path), bare = length - MIN(length, strlen(DELETED_MARK));
    char *copy = allocated(strndup(path, strcmp(path + bare, DELETED_MARK) == 0 ? bare : length));
    bool found = tfind("/", &targets->paths, compare_paths);
    for (char *end = strchr(copy, '\0'); end && !found; end = strrchr(copy, '/')) {
        *end = '\0';
        found = tfind(copy, &targets->paths, compare_paths);
    }
    free(copy);
    return found;
}

bool targets_may_cover(const struct targets *targets, struct file_id id, const char *path)
{
    if (!targets->folder_devices)
        return false;
    struct stat status;
    if (stat(path, &status) || status.st_dev != id.device || status.st_ino != id.inode)
        return true;
    /* Only a search of the whole folder could tell where its other names are. */
    return status.st_nlink > 1 &&
           tfind(&(struct file_id){.device = id.device}, &targets->folder_devices, compare_ids);
}
