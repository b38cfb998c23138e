/*
 * Threads share one client, with tiny caches and few descriptors, and take random steps of the
 * scenario until the input ends. test_stress.py meanwhile replaces the files and the daemon.
 */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "proto/util/base.h"
#include "tests/sweep/scenario.h"

#define N_THREADS 6
#define MOST_DESCRIPTORS 40
#define STEPS_PER_VISIT 16

static h5c_options options = {.layout_cache_bytes = 24 * KIB, .chunk_cache_bytes = 6 * KIB};
static h5c_client *shared_client;
static atomic_bool stopping;
static atomic_size_t *n_right, n_refused;
static unsigned short seed;

/* Relaxed, like the counts: the test must not order what the library leaves unordered. */
static bool is_stopping(void)
{
    return atomic_load_explicit(&stopping, memory_order_relaxed);
}

static bool is_passing_trouble(int status)
{
    return status == H5C_ERR_CHANGED || status == H5C_ERR_LIMIT || status == H5C_ERR_NO_DAEMON;
}

static void take_step(h5c_client *client, size_t index)
{
    int status = steps[index].run(client, &steps[index]);
    bool right = status == steps[index].expected;
    REQUIRE(right || is_passing_trouble(status));
    atomic_fetch_add_explicit(right ? &n_right[index] : &n_refused, 1, memory_order_relaxed);
}

/* Clients share the process's descriptors, so one thread keeps making its own. */
static void visit(unsigned short *random)
{
    h5c_client *client;
    int status = h5c_connect(&client, &options);
    REQUIRE(status == H5C_OK || is_passing_trouble(status));
    for (int i = 0; client && i < STEPS_PER_VISIT; i++)
        take_step(client, nrand48(random) % n_steps);
    h5c_disconnect(client);
}

static void *work(void *argument)
{
    unsigned short number = *(unsigned short *)argument, random[3] = {1, seed, number};
    while (!is_stopping()) {
        if (number == 0)
            visit(random);
        take_step(shared_client, nrand48(random) % n_steps);
    }
    return NULL;
}

static size_t count_right(void)
{
    size_t total = 0;
    for (size_t i = 0; i < n_steps; i++)
        total += atomic_load_explicit(&n_right[i], memory_order_relaxed);
    return total;
}

/* Answers each line of input once that many more steps have gone right. */
static void follow_input(void)
{
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        size_t goal = count_right() + strtoul(line, NULL, 10);
        while (count_right() < goal)
            usleep(1000);
        puts("done");
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(EXIT_FAILURE, "usage: h5cstress SOCKET SEED");
    options.socket = argv[1];
    seed = (unsigned short)strtoul(argv[2], NULL, 10);
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){MOST_DESCRIPTORS, MOST_DESCRIPTORS}) == 0);
    REQUIRE((n_right = calloc(n_steps, sizeof *n_right)));
    REQUIRE(h5c_connect(&shared_client, &options) == H5C_OK);

    pthread_t threads[N_THREADS];
    unsigned short numbers[N_THREADS];
    for (unsigned short i = 0; i < N_THREADS; i++) {
        numbers[i] = i;
        REQUIRE(pthread_create(&threads[i], NULL, work, &numbers[i]) == 0);
    }
    follow_input();
    stopping = true;
    for (int i = 0; i < N_THREADS; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);

    for (size_t i = 0; i < n_steps; i++)
        REQUIRE(n_right[i] > 0 && steps[i].run(shared_client, &steps[i]) == steps[i].expected);
    h5c_disconnect(shared_client);
    printf("%zu steps went right, and %zu were refused\n", count_right(), n_refused);
    free(n_right);
    return EXIT_SUCCESS;
}
