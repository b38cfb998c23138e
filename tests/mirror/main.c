/* h5cmirror: shows a folder, read-only, as an NFS client would, with a delay for each request. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/mirror/nodes.h"
#include "tests/mirror/operations.h"
#include "tests/mirror/requests.h"

#define MOST_THREADS 128
#define MOUNT_OPTIONS "-oro,default_permissions,subtype=h5cmirror"

static int usage(void)
{
    fputs("usage: h5cmirror [--delay MICROSECONDS] [--counts FILE] [--name NAME] SOURCE "
          "MOUNTPOINT\n"
          "Prints a line once it is mounted, and runs until it is unmounted or signalled.\n",
          stderr);
    return 2;
}

static bool open_source(const char *path)
{
    /* Each node holds a descriptor. */
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    struct stat status;
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && !fstat(fd, &status) && node_remember(fd, &status);
}

static bool serve(const char *place, const char *name)
{
    char options[256];
    snprintf(options, sizeof options, MOUNT_OPTIONS ",fsname=%s%s", name,
             geteuid() ? "" : ",allow_other");
    char *words[] = {"h5cmirror", options};
    struct fuse_args arguments = FUSE_ARGS_INIT(2, words);
    static struct fuse_session *session;
    session = fuse_session_new(&arguments, &mirror_operations, sizeof mirror_operations, &session);
    fuse_opt_free_args(&arguments);
    if (!session)
        return false;
    struct fuse_loop_config *threads = fuse_loop_cfg_create();
    bool served =
        threads && !fuse_set_signal_handlers(session) && !fuse_session_mount(session, place);
    if (served) {
        puts("mounted");
        fflush(stdout);
        fuse_loop_cfg_set_max_threads(threads, MOST_THREADS);
        served = fuse_session_loop_mt(session, threads) >= 0;
        fuse_session_unmount(session);
    }
    fuse_loop_cfg_destroy(threads);
    fuse_remove_signal_handlers(session);
    fuse_session_destroy(session);
    return served;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"delay", required_argument, NULL, 'd'},
                                            {"counts", required_argument, NULL, 'c'},
                                            {"name", required_argument, NULL, 'n'},
                                            {0}};
    const char *counts = NULL, *name = "h5cmirror";
    long delay = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = "";
        if (option == 'd')
            delay = strtol(optarg, &end, 10);
        else if (option == 'c')
            counts = optarg;
        else if (option == 'n')
            name = optarg;
        if (option == '?' || *end || delay < 0)
            return usage();
    }
    if (argc - optind != 2)
        return usage();
    if (!open_source(argv[optind])) {
        perror(argv[optind]);
        return 1;
    }
    if (!requests_start(delay, counts)) {
        perror(counts);
        return 1;
    }
    return !serve(argv[optind + 1], name);
}
