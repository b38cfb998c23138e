/*
 * A worker process: the only place where libhdf5 runs. It may crash, hang or exit at any moment,
 * and the daemon then replaces it. It opens no data file, and waits for nobody but the daemon.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "proto/util/spin.h"
#include "proto/wire/plugin_path.h"
#include "server/worker/files/dataset.h"
#include "server/worker/files/named_object.h"
#include "server/worker/hdf5/plugins.h"
#include "server/worker/hdf5/release.h"
#include "server/worker/job_runner.h"
#include "server/worker/runtime/heartbeat.h"
#include "server/worker/runtime/memory_limit.h"
#include "server/worker/runtime/outbox.h"
#include "server/worker/runtime/sandbox.h"
#include "server/worker/types/number_type.h"

#define SPIN_TIME (200 * MICROSECOND)

static struct channel channel;
static struct spinner spinner;

/* These would make libhdf5 open files in other ways or other places than the reader's. */
static void clean_environment(void)
{
    static const char *const names[] = {
        "HDF5_EXT_PREFIX",    "HDF5_VDS_PREFIX",       "HDF5_EXTFILE_PREFIX", "HDF5_DRIVER",
        "HDF5_DRIVER_CONFIG", "HDF5_USE_FILE_LOCKING", "HDF5_DEBUG",
    };
    for (size_t i = 0; i < LENGTH(names); i++)
        unsetenv(names[i]);
    setenv(CONNECTOR_VARIABLE, "native", 1); /* with none, a preloaded connector would step in */
    /* The connector's folder alone would hide those that libhdf5 has by default. */
    char *folders = plugin_path_of_filters();
    if (!folders || setenv(PLUGIN_PATH_VARIABLE, folders, 1))
        unsetenv(PLUGIN_PATH_VARIABLE);
    free(folders);
}

static bool set_up_process(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGINT, SIG_IGN); /* Ctrl-C reaches the whole group, and the daemon stops its workers */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    if (!heartbeat_init())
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

static int await_jobs(void)
{
    memory_touch_ahead();
    if (!job_is_waiting(&channel))
        datasets_make_room();
    spinner_start(&spinner, SPIN_TIME);
    while (!job_is_waiting(&channel) && spinner_turn(&spinner))
        continue;
    return channel_receive(&channel);
}

/* Returns the negative errno that ended it. */
static int work(void)
{
    spinner_init(&spinner);
    int rc;
    while (!(rc = outbox_flush()) && !(rc = await_jobs()) && !(rc = run_jobs(&channel)))
        continue;
    /*
     * Once descriptors are lost, later ones cannot be matched to their jobs. Do those that have
     * theirs and leave between jobs, so that the daemon blames no file and hands the rest on.
     */
    if (rc == -EMFILE)
        run_jobs(&channel);
    outbox_end_work();
    outbox_flush();
    return rc;
}

/* Even this question starts libhdf5, whose memory the daemon would carry for good. */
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
        /* What runs at exit, such as a leak check, could do nothing now. */
        _exit(error || work() != -ECONNRESET ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int rc = work();
    /* A dying daemon's socket closes before its signal, which would cut a leak check short. */
    prctl(PR_SET_PDEATHSIG, 0);
    if (rc == -ECONNRESET || rc == -EPIPE)
        return EXIT_SUCCESS;
    fprintf(stderr, "h5cached: a worker stops: %s\n", strerror(-rc));
    return EXIT_FAILURE;
}
