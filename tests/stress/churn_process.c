/* The churn test's dealings with processes. */
#include <err.h>
#include <glob.h>
#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/stress/churn.h"

#define N_WORKERS 2
#define MOST_CHILDREN 64
#define CHUNK_CACHE_SIZE "4M" /* less than the files need, so that readers evict */

void random_start(uint64_t seed, unsigned process)
{
    srandom((unsigned)(seed * 1000 + process + 1));
}

unsigned random_below(uint64_t limit)
{
    return (unsigned)((uint64_t)random() % limit);
}

static glob_t find_in_proc(pid_t pid, const char *pattern)
{
    glob_t found = {0};
    char *path = must_format("/proc/%d/%s", pid, pattern);
    glob(path, 0, NULL, &found);
    free(path);
    return found;
}

/* Appends the numbers in a file, and returns how many there are then. */
static size_t read_numbers(const char *path, long *numbers, size_t n, size_t room)
{
    char word[24];
    FILE *file = fopen(path, "r");
    while (file && n < room && fscanf(file, "%23s", word) == 1)
        numbers[n++] = strtol(word, NULL, 10);
    if (file)
        fclose(file);
    return n;
}

void usage_add(struct usage *usage, pid_t pid)
{
    glob_t descriptors = find_in_proc(pid, "fd/*");
    usage->descriptors += descriptors.gl_pathc;
    globfree(&descriptors);
    long pages[3] = {0}; /* all, resident, and resident with a file behind them */
    char *path = must_format("/proc/%d/statm", pid);
    read_numbers(path, pages, 0, LENGTH(pages));
    free(path);
    usage->bytes += (uint64_t)(pages[1] - pages[2]) * (uint64_t)getpagesize();
}

void descriptors_count(uint64_t *of_data, uint64_t *others)
{
    *of_data = *others = 0;
    glob_t descriptors = find_in_proc(getpid(), "fd/*");
    for (size_t i = 0; i < descriptors.gl_pathc; i++) {
        char target[PATH_MAX] = "";
        if (readlink(descriptors.gl_pathv[i], target, sizeof target - 1) > 0)
            ++*(strstr(target, ".h5") ? of_data : others);
    }
    globfree(&descriptors);
}

static size_t list_workers(pid_t daemon, long workers[MOST_CHILDREN])
{
    size_t n = 0;
    glob_t lists = find_in_proc(daemon, "task/*/children");
    for (size_t i = 0; i < lists.gl_pathc; i++)
        n = read_numbers(lists.gl_pathv[i], workers, n, MOST_CHILDREN);
    globfree(&lists);
    return n;
}

bool daemon_kill_worker(pid_t daemon)
{
    long workers[MOST_CHILDREN];
    size_t n = list_workers(daemon, workers);
    pid_t victim = n > 0 ? (pid_t)workers[random_below(n)] : 0;
    /* One that is dead already has no memory, and killing it would prove nothing. */
    return victim && peak_memory(victim) > 0 && kill(victim, SIGKILL) == 0;
}

struct usage daemon_usage(pid_t daemon)
{
    struct usage usage = {0};
    long workers[MOST_CHILDREN];
    usage_add(&usage, daemon);
    for (size_t n = list_workers(daemon, workers); n > 0; n--)
        usage_add(&usage, (pid_t)workers[n - 1]);
    return usage;
}

uint64_t daemon_figure(const struct churn *churn, const char *name)
{
    char *program = sibling_program("h5cctl"), *path = must_format("%s/figures", churn->folder);
    pid_t pid = child_start();
    if (pid == 0 && freopen(path, "w", stdout))
        execl(program, program, "--socket", churn->socket, "stats", "--json", NULL);
    if (pid == 0)
        _exit(EXIT_FAILURE);
    child_await(pid);
    json_t *figures = json_load_file(path, 0, NULL);
    uint64_t figure = (uint64_t)json_integer_value(json_object_get(figures, name));
    json_decref(figures);
    free(path);
    free(program);
    return figure;
}

static _Noreturn void become_daemon(const struct churn *churn)
{
    char *program = sibling_program("h5cached");
    if (!freopen(must_format("%s/log", churn->folder), "a", stderr))
        _exit(EXIT_FAILURE);
    /* Idle files are closed soon, so that a daemon at rest can be compared with a new one. */
    execl(program, program, "--socket", churn->socket, must_format("--workers=%d", N_WORKERS),
          "--idle-close=1", "--chunk-cache=" CHUNK_CACHE_SIZE,
          must_format("--store=%s/store", churn->folder), NULL);
    err(EXIT_FAILURE, "%s", program);
}

pid_t daemon_launch(const struct churn *churn)
{
    pid_t pid = child_start();
    if (pid == 0)
        become_daemon(churn);
    int64_t deadline = monotonic_ns() + HANG_TIME;
    h5c_client *client;
    while (h5c_connect(&client, &(h5c_options){.socket = churn->socket})) {
        if (monotonic_ns() > deadline)
            errx(EXIT_FAILURE, "%s; see %s/log", h5c_last_error(), churn->folder);
        usleep(2000);
    }
    h5c_disconnect(client);
    return pid;
}
