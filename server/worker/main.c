/*
 * A worker process: the only place where libhdf5 runs. It may crash, hang or exit at any moment,
 * and the daemon then replaces it. It opens no data file, and never waits for a reader.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/wire/plugin_path.h"
#include "server/worker/files/named_object.h"
#include "server/worker/hdf5/plugins.h"
#include "server/worker/running/job_runner.h"
#include "server/worker/running/line_server.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/memory_limit.h"
#include "server/worker/runtime/outbox.h"
#include "server/worker/runtime/sandbox.h"
#include "server/worker/types/number_type.h"

static struct channel channel;

/* Unsets variables that would make libhdf5 open files differently from the reader. */
static void clean_environment(void)
{
    static const char *const names[] = {
        "HDF5_EXT_PREFIX",    "HDF5_VDS_PREFIX",       "HDF5_EXTFILE_PREFIX", "HDF5_DRIVER",
        "HDF5_DRIVER_CONFIG", "HDF5_USE_FILE_LOCKING", "HDF5_DEBUG",
    };
    for (size_t i = 0; i < LENGTH(names); i++)
        unsetenv(names[i]);
    setenv(CONNECTOR_VARIABLE, "native", 1); /* if unset, a preloaded connector would take over */
    /* If HDF5_PLUGIN_PATH names only the connector, unset it to restore the default folders. */
    char *folders = plugin_path_of_filters();
    if (!folders || setenv(PLUGIN_PATH_VARIABLE, folders, 1))
        unsetenv(PLUGIN_PATH_VARIABLE);
    free(folders);
}

static bool set_up_process(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_IGN); /* the daemon stops its workers itself after Ctrl-C */
    if (!heartbeat_init() || !lines_init())
        return false;
    channel_init(&channel, WORKER_SOCKET_FD, JOB_MAX_BYTES, NULL);
    return fcntl(WORKER_SOCKET_FD, F_SETFL, 0) == 0 && outbox_init(&channel);
}

static bool set_up_hdf5(void)
{
    clean_environment();
    H5dont_atexit(); /* closing thousands of read-only files would only delay the exit */
    return H5Eset_auto2(H5E_DEFAULT, NULL, NULL) >= 0 && number_types_init() &&
           named_objects_init() && plugins_init() && hdf5_files_init();
}

/* Asks in a child process: the call initializes libhdf5, whose memory the daemon would keep. */
const char *worker_hdf5_version(void)
{
    static struct hdf5_release release;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return "unknown";
    pid_t child = fork();
    if (child == 0) {
        clean_environment();
        release = hdf5_release();
        _exit(write(ends[1], &release, sizeof release) < 0);
    }
    close(ends[1]);
    bool is_known = TEMP_FAILURE_RETRY(read(ends[0], &release, sizeof release)) == sizeof release;
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return is_known ? release.text : "unknown";
}

int worker_main(bool confined)
{
    if (!set_up_process() || !memory_init() || !set_up_hdf5()) {
        fputs("h5cached: a worker cannot start: it needs the daemon, libhdf5 and /proc\n", stderr);
        return EXIT_FAILURE;
    }
    if (confined) {
        plugins_load_all();
        int error = -sandbox_enter();
        if (error)
            fprintf(stderr, "h5cached: a worker cannot confine itself: %s\n", strerror(error));
        /* Skip exit handlers, such as a leak check: they cannot run in the sandbox. */
        _exit(error || run_jobs(&channel) != -ECONNRESET ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int rc = run_jobs(&channel);
    /* Cancel the parent-death signal: it follows the socket's close, and would end a leak check. */
    prctl(PR_SET_PDEATHSIG, 0);
    if (rc == -ECONNRESET || rc == -EPIPE)
        return EXIT_SUCCESS;
    fprintf(stderr, "h5cached: a worker stops: %s\n", strerror(-rc));
    return EXIT_FAILURE;
}
