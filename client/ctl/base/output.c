#include "client/ctl/base/output.h"

#include <signal.h>
#include <sys/stat.h>

#include "client/ctl/base/diagnostics.h"

/* Global, for the signal handler. */
static char temporary[PATH_MAX];

static void discard_and_die(int number)
{
    unlink(temporary);
    signal(number, SIG_DFL);
    raise(number);
}

/* Replaces the last part of `path` with `name`, or all of it if that is absolute. */
static bool move_to(char path[static PATH_MAX], const char *name)
{
    const char *slash = strrchr(path, '/');
    size_t kept = slash && *name != '/' ? (size_t)(slash + 1 - path) : 0;
    if (strlen(name) >= PATH_MAX - kept) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(path + kept, name, strlen(name) + 1);
    return true;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static bool follow_links(char path[static PATH_MAX])
{
    for (int hops = 0; hops < 2 * MAXSYMLINKS; hops++) {
        char link[PATH_MAX] = "";
        if (readlink(path, link, sizeof link - 1) < 0)
            return errno == EINVAL || errno == ENOENT;
        if (!move_to(path, link))
            return false;
    }
    errno = ELOOP;
    return false;
}

static void inherit_access(int fd, const struct stat *old)
{
    mode_t mask = umask(0);
    umask(mask);
    mode_t mode = old ? old->st_mode & ACCESSPERMS : DEFFILEMODE & ~mask;
    /* If the old group cannot be kept, its permissions must not pass to another group. */
    if (old && fchown(fd, old->st_uid, old->st_gid) && fchown(fd, (uid_t)-1, old->st_gid))
        mode &= ~(mode_t)S_IRWXG;
    fchmod(fd, mode);
}

/* Takes over `fd`, which may be -1. */
static FILE *open_stream(int fd)
{
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (!stream)
        fd_close(&fd);
    return stream;
}

static FILE *open_replacement(struct output *output, const char *path, const struct stat *old)
{
    if ((old && access(path, W_OK)) || !move_to(output->target, path) ||
        !follow_links(output->target))
        return NULL;
    memcpy(temporary, output->target, sizeof temporary);
    int fd = move_to(temporary, ".h5cctl-XXXXXX") ? mkstemp(temporary) : -1;
    if (fd < 0)
        return NULL;
    catch_signals((int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0}, discard_and_die);
    inherit_access(fd, old);
    FILE *stream = open_stream(fd);
    if (!stream)
        unlink(temporary);
    return stream;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool cannot_write(const struct output *output, const char *cause)
{
    fail("cannot write to %s: %s", output->name, cause);
    return false;
}

bool output_open(struct output *output, const char *path, const char *input)
{
    bool is_standard = strcmp(path, STANDARD_OUTPUT) == 0;
    *output = (struct output){.name = is_standard ? "standard output" : path};

    struct stat old, other;
    bool exists = (is_standard ? fstat(STDOUT_FILENO, &old) : stat(path, &old)) == 0;
    if (exists && input && stat(input, &other) == 0 && same_file(&old, &other))
        return cannot_write(output, "it is the file being read");

    /* Standard output gets a second stream, to report a write error once, with its cause. */
    if (is_standard || (exists && fstat(STDOUT_FILENO, &other) == 0 && same_file(&old, &other)))
        output->stream = open_stream(dup(STDOUT_FILENO));
    else if (exists && !S_ISREG(old.st_mode))
        output->stream = fopen(path, "w");
    else
        output->stream = open_replacement(output, path, exists ? &old : NULL);
    return output->stream || cannot_write(output, strerror(errno));
}

bool output_close(struct output *output, bool complete)
{
    int cause = errno;
    bool replacing = output->target[0] != '\0', closed = fclose(output->stream) == 0;
    if (complete && closed && (!replacing || rename(temporary, output->target) == 0))
        return true;
    cannot_write(output, strerror(complete ? errno : cause));
    if (replacing)
        unlink(temporary);
    return false;
}
