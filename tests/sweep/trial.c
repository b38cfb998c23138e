#include "tests/sweep/trial.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "proto/util/inherited_fds.h"

#define HANG_SECONDS 60

static size_t count_descriptors(void)
{
    size_t n = 0;
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        n += fd > STDERR_FILENO && fd != dirfd(folder) && !faults_disowned(fd);
    }
    closedir(folder);
    return n;
}

static size_t count_mappings(void)
{
    size_t n = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    for (char line[PATH_MAX]; fgets(line, sizeof line, maps);)
        n += strstr(line, "/memfd:") || strstr(line, "/data/");
    fclose(maps);
    return n;
}

static void arm_in(const struct trial *trial, enum phase phase)
{
    if (trial->phase == phase)
        faults_arm(trial->fault);
}

static void disarm_in(struct trial *trial, enum phase phase, int status)
{
    if (trial->phase != phase)
        return;
    trial->struck = faults_disarm();
    trial->status = status;
    for (enum call call = 0; call < N_CALLS; call++)
        trial->counts[call] = faults_count(call);
}

static h5c_client *connect_client(struct trial *trial)
{
    bool starts = trial->phase == PHASE_START;
    enum phase phase = starts ? PHASE_START : PHASE_CONNECT;
    h5c_options options = {.socket = starts ? NULL : trial->socket};
    h5c_client *client;
    arm_in(trial, phase);
    int status = h5c_connect(&client, &options);
    disarm_in(trial, phase, status);
    if (checked(status, h5c_last_error())) {
        REQUIRE(!client && trial->struck);
        REQUIRE(h5c_connect(&client, &options) == H5C_OK);
    }
    return client;
}

static void call(struct trial *trial, enum phase phase, h5c_client *client)
{
    arm_in(trial, phase);
    int status = trial->step->run(client, trial->step);
    disarm_in(trial, phase, status);
    REQUIRE(status == trial->step->expected || (trial->phase == phase && trial->struck));
}

/* On a thread, whose end frees its messages. */
static void *use_library(void *argument)
{
    struct trial *trial = argument;
    h5c_client *client = connect_client(trial);
    call(trial, PHASE_CALL, client);
    call(trial, PHASE_CALL_AGAIN, client);
    if (trial->phase == PHASE_CALL_AGAIN)
        call(trial, PHASE_CALL, client);
    arm_in(trial, PHASE_DISCONNECT);
    h5c_disconnect(client);
    disarm_in(trial, PHASE_DISCONNECT, H5C_OK);
    return NULL;
}

static _Noreturn void run_in_child(struct trial *trial)
{
    alarm(HANG_SECONDS);
    close_fds_from(STDERR_FILENO + 1);
    size_t n_mappings = count_mappings();
    faults_track_memory();
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, use_library, trial) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
    REQUIRE(faults_live_allocations() == 0);
    REQUIRE(count_descriptors() == 0);
    REQUIRE(count_mappings() == n_mappings);
    _exit(EXIT_SUCCESS);
}

/* The private daemons that a trial started have become our children. */
static void stop_orphans(void)
{
    for (bool found = true; found;) {
        FILE *children = fopen("/proc/thread-self/children", "r");
        REQUIRE(children);
        char word[16];
        found = fscanf(children, "%15s", word) == 1;
        fclose(children);
        pid_t pid = found ? (pid_t)strtol(word, NULL, 10) : 0;
        if (pid > 0 && kill(pid, SIGTERM) == 0)
            waitpid(pid, NULL, 0);
    }
}

bool trial_run(struct trial *trial)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    struct trial *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    *shared = *trial;
    pid_t child = fork();
    if (child == 0)
        run_in_child(shared);
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
    *trial = *shared;
    munmap(shared, sizeof *shared);
    if (trial->phase == PHASE_START)
        stop_orphans();
    return status == 0;
}
