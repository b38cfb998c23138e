/* The one client that all threads and files share, and the GIL around calls to it. */
#include "client/python/native/core.h"
#include "proto/util/kernel.h"
#include "proto/wire/endpoint.h"

/* The GIL guards these. */
struct shared_client {
    h5c_client *client;
    size_t n_users;
    char socket[]; /* the environment's, when it connected */
};

static struct shared_client *current;
static _Thread_local struct nogil *innermost;

/* Python runs signal handlers only in the main thread, so others need not wait for the GIL. */
static bool run_signal_handlers(void *context)
{
    (void)context;
    if (thread_id() != getpid())
        return false;
    struct nogil *nogil = innermost;
    PyEval_RestoreThread(nogil->thread);
    bool raised = PyErr_Occurred() || PyErr_CheckSignals();
    nogil->thread = PyEval_SaveThread();
    return raised;
}

void shared_client_unref(struct shared_client *shared)
{
    if (shared && --shared->n_users == 0) {
        h5c_disconnect(shared->client);
        free(shared);
    }
}

static void release_gil(struct nogil *nogil)
{
    nogil->outer = innermost;
    innermost = nogil;
    nogil->thread = PyEval_SaveThread();
}

static void acquire_gil(const struct nogil *nogil)
{
    PyEval_RestoreThread(nogil->thread);
    innermost = nogil->outer;
}

static bool connect_to(const char *socket, struct nogil *nogil)
{
    size_t size = strlen(socket) + 1;
    struct shared_client *shared = malloc(sizeof *shared + size);
    if (!shared) {
        PyErr_NoMemory();
        return false;
    }
    shared->n_users = 1;
    memcpy(shared->socket, socket, size);
    h5c_options options = {.socket = shared->socket, .interrupted = run_signal_handlers};
    release_gil(nogil);
    int rc = h5c_connect(&shared->client, &options);
    acquire_gil(nogil);
    if (rc || PyErr_Occurred()) {
        error_raise(rc, h5c_last_error());
        shared_client_unref(shared);
        return false;
    }
    shared_client_unref(current);
    current = shared;
    return true;
}

bool nogil_begin(struct nogil *nogil)
{
    const char *socket = secure_getenv(SOCKET_VARIABLE);
    socket = socket ? socket : "";
    if ((!current || strcmp(current->socket, socket) != 0) && !connect_to(socket, nogil))
        return false;
    nogil->shared = current;
    current->n_users++;
    nogil->client = current->client;
    release_gil(nogil);
    return true;
}

struct shared_client *nogil_end_keeping_client(struct nogil *nogil)
{
    acquire_gil(nogil);
    return nogil->shared;
}

void nogil_end(struct nogil *nogil)
{
    shared_client_unref(nogil_end_keeping_client(nogil));
}
