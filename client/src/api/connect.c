#include "client/src/api/connect.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "client/src/api/prefetch.h"
#include "client/src/base/client.h"
#include "client/src/base/lock.h"
#include "client/src/daemon/connection.h"
#include "client/src/daemon/tally.h"
#include "client/src/file/pin.h"
#include "client/src/file/rights.h"
#include "proto/wire/endpoint.h"

#define DEFAULT_TIMEOUT (120 * SECOND)
#define LONGEST_MAX_AGE_SECONDS 1e9
#define DEFAULT_LAYOUT_CACHE_BYTES (128 * MIB)
#define DEFAULT_CHUNK_CACHE_BYTES (32 * MIB)

static LIST_HEAD(, h5c_client) clients;

static void before_fork(void)
{
    library_lock();
    descriptors_before_fork();
}

static void after_fork_in_child(void)
{
    DEFER_CANCELLATION;
    descriptors_after_fork();
    pins_after_fork();
    for (h5c_client *client = LIST_FIRST(&clients); client;
         client = LIST_NEXT(client, in_process)) {
        connections_close_all(client);
        client->prefetcher = NULL; /* leaked: its thread is gone, and may have been changing it */
    }
    library_unlock();
}

int watch_forks(void)
{
    static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool watching;
    if (watching)
        return H5C_OK;
    pthread_mutex_lock(&registering);
    if (!watching)
        watching = pthread_atfork(before_fork, library_unlock, after_fork_in_child) == 0;
    pthread_mutex_unlock(&registering);
    return watching ? H5C_OK : FAIL_NO_MEMORY();
}

bool clients_hang_up_idle(void)
{
    size_t n_closed = 0;
    library_lock();
    for (h5c_client *client = LIST_FIRST(&clients); client; client = LIST_NEXT(client, in_process))
        n_closed += connections_close_idle(client);
    library_unlock();
    return n_closed > 0;
}

/* An empty setting counts as unset, as in `H5C_SOCKET= program`. */
static bool copy_setting(const char *option, const char *variable, char **copy)
{
    const char *value = option && *option ? option : secure_getenv(variable);
    if (!value || !*value)
        return true;
    *copy = strdup(value);
    return *copy;
}

/* Makes a socket's path absolute if it fits, as the program may chdir before it reconnects. */
static bool anchor(char **path)
{
    char folder[PATH_MAX], absolute[sizeof((struct sockaddr_un *)NULL)->sun_path];
    if (!*path || **path == '/' || !getcwd(folder, sizeof folder) ||
        snprintf(absolute, sizeof absolute, "%s/%s", folder, *path) >= (int)sizeof absolute)
        return true;
    free(*path);
    *path = strdup(absolute);
    return *path;
}

static int choose_max_age(uint64_t milliseconds, int64_t *max_age)
{
    const char *text = milliseconds ? NULL : secure_getenv("H5C_MAX_AGE");
    double seconds = (double)milliseconds / 1000;
    if (text) {
        /* Parse in the C locale, since the program's may use a decimal comma. */
        locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
        if (!plain)
            return FAIL_NO_MEMORY();
        char *end;
        seconds = strtod_l(text, &end, plain);
        freelocale(plain);
        end += end > text && *end == 's';
        if (end[strspn(end, " \t\r\n")] || !(seconds >= 0))
            return FAIL(H5C_ERR_INVALID, "H5C_MAX_AGE must be a number of seconds, not \"%s\"",
                        text);
    }
    *max_age = (int64_t)(MIN(seconds, LONGEST_MAX_AGE_SECONDS) * SECOND);
    return H5C_OK;
}

/* The variable is the user's bound, so it holds over what the program asks for. */
static int choose_max_threads(unsigned asked, unsigned *max_threads)
{
    const char *text = secure_getenv("H5C_THREADS");
    *max_threads = asked;
    if (!text || !text[strspn(text, " \t\r\n")])
        return H5C_OK;
    char *end;
    long bound = strtol(text, &end, 10);
    if (end == text || end[strspn(end, " \t\r\n")] || bound < 0)
        return FAIL(H5C_ERR_INVALID, "H5C_THREADS must be a whole number, not \"%s\"", text);
    if (bound > 0)
        *max_threads = (unsigned)MIN(bound, asked ? asked : UINT_MAX);
    return H5C_OK;
}

static int configure(h5c_client *client, const h5c_options *options)
{
    client->no_start = options->no_start;
    client->timeout = options->timeout_ms ? options->timeout_ms * MILLISECOND : DEFAULT_TIMEOUT;
    client->interrupted = options->interrupted;
    client->interrupted_context = options->interrupted_context;
    pool_init(&client->layouts, options->layout_cache_bytes ? options->layout_cache_bytes
                                                            : DEFAULT_LAYOUT_CACHE_BYTES);
    pool_init(&client->buffers,
              options->chunk_cache_bytes ? options->chunk_cache_bytes : DEFAULT_CHUNK_CACHE_BYTES);
    client->spares.budget = client->buffers.budget / 2;
    client->rights = rights_hash();
    if (!copy_setting(options->socket, SOCKET_VARIABLE, &client->named_socket) ||
        !anchor(&client->named_socket) ||
        !copy_setting(options->daemon_program, "H5C_DAEMON", &client->daemon_program))
        return FAIL_NO_MEMORY();
    int rc = choose_max_threads(options->max_threads, &client->max_threads);
    return rc ? rc : choose_max_age(options->max_age_ms, &client->max_age);
}

int h5c_connect(h5c_client **result, const h5c_options *options)
{
    PUBLIC_CALL;
    if (!result)
        return call_result(FAIL(H5C_ERR_INVALID, "h5c_connect has nowhere to put the client"), NULL,
                           NULL);
    *result = NULL;
    int rc = watch_forks();
    h5c_client *client = rc ? NULL : calloc(1, sizeof *client);
    if (!client)
        return call_result(FAIL_NO_MEMORY(), NULL, NULL);
    tally_attach();
    TAILQ_INIT(&client->connections);
    library_lock();
    LIST_INSERT_HEAD(&clients, client, in_process);
    library_unlock();

    rc = configure(client, options ? options : &(h5c_options){0});
    if (rc == H5C_OK)
        rc = connection_probe(client, USUAL_DAEMON, START_IF_ABSENT);
    if (rc == H5C_OK)
        *result = client;
    else
        h5c_disconnect(client);
    return call_result(rc, NULL, NULL);
}

void h5c_disconnect(h5c_client *client)
{
    if (!client)
        return;
    DEFER_CANCELLATION;
    prefetcher_stop(client);
    library_lock();
    LIST_REMOVE(client, in_process);
    connections_close_all(client);
    descriptor_drop_locked(&client->chunk_cache);
    library_unlock();
    pool_deinit(&client->layouts);
    pool_deinit(&client->buffers);
    spares_deinit(&client->spares);
    if (client->counters)
        munmap(client->counters, COUNTER_PAGE_BYTES);
    buffer_deinit(&client->background_asks);
    free(client->named_socket);
    free(client->daemon_program);
    free(client);
}
