#include "proto/wire/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "proto/util/table.h"

/* Leaves room in sun_path for "/h5cached-UID/SCOPE.sock". */
#define MAX_BASE_LENGTH 64
#define SCOPE_BYTES 17

int endpoint_from_path(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length >= sizeof address->sun_path)
        return -ENAMETOOLONG;
    memcpy(address->sun_path, path, length);
    return 0;
}

/* Batch jobs often name a runtime folder that is missing, somebody else's, or too long. */
static const char *base_folder(void)
{
    static const char *const variables[] = {"XDG_RUNTIME_DIR", "TMPDIR"};
    for (size_t i = 0; i < LENGTH(variables); i++) {
        const char *folder = secure_getenv(variables[i]);
        struct stat status;
        if (folder && folder[0] == '/' && strlen(folder) <= MAX_BASE_LENGTH &&
            stat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
            (status.st_uid == geteuid() || status.st_mode & S_ISVTX) &&
            faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) == 0)
            return folder;
    }
    return "/tmp";
}

static const char *job_id(void)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"};
    const char *job = NULL;
    for (size_t i = 0; !job && i < LENGTH(variables); i++)
        job = secure_getenv(variables[i]);
    return job;
}

/* The name depends on the job, whose end kills its daemon, and on the host, as hosts may share a
 * temporary folder. */
static void name_socket(const char *base, uint64_t install, char name[SCOPE_BYTES])
{
    const char *job = job_id();
    /* XDG_RUNTIME_DIR is always local, and a systemd unit needs a fixed name. */
    if (!job && !install && base == secure_getenv("XDG_RUNTIME_DIR")) {
        snprintf(name, SCOPE_BYTES, "user");
        return;
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    snprintf(name, SCOPE_BYTES, "%016" PRIx64, hash_text(host) ^ hash_text(job) ^ install);
}

int endpoint_private(bool create, uint64_t install, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const char *base = base_folder();
    char folder[MAX_BASE_LENGTH + 21], name[SCOPE_BYTES];
    snprintf(folder, sizeof folder, "%s/h5cached-%u", base, geteuid());
    name_socket(base, install, name);
    snprintf(address->sun_path, sizeof address->sun_path, "%s/%s.sock", folder, name);

    struct stat status;
    if ((create && mkdir(folder, 0700) && errno != EEXIST) || lstat(folder, &status))
        return -errno;
    bool ours = S_ISDIR(status.st_mode) && status.st_uid == geteuid();
    return ours && !(status.st_mode & (S_IWGRP | S_IWOTH)) ? 0 : -EPERM;
}
