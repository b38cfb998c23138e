/* The one client that all threads and files share, and the GIL around calls to it. */
#include "client/python/native/core.h"
#include "proto/wire/endpoint.h"

/* The GIL guards these. */
struct shared_client {
    h5c_client *client;
    size_t n_users;
    char socket[]; /* the environment's, when it connected */
};

static struct shared_client *current;
static _Thread_local struct visit *innermost;

/* Python runs signal handlers only in the main thread, so others need not wait for the GIL. */
static bool run_signal_handlers(void *context)
{
    (void)context;
    if (gettid() != getpid())
        return false;
    struct visit *visit = innermost;
    PyEval_RestoreThread(visit->thread);
    bool raised = PyErr_Occurred() || PyErr_CheckSignals();
    visit->thread = PyEval_SaveThread();
    return raised;
}

static void release(struct shared_client *shared)
{
    if (shared && --shared->n_users == 0) {
        h5c_disconnect(shared->client);
        free(shared);
    }
}

static void leave_python(struct visit *visit)
{
    visit->outer = innermost;
    innermost = visit;
    visit->thread = PyEval_SaveThread();
}

static void enter_python(const struct visit *visit)
{
    PyEval_RestoreThread(visit->thread);
    innermost = visit->outer;
}

static bool connect_to(const char *socket, struct visit *visit)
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
    leave_python(visit);
    int rc = h5c_connect(&shared->client, &options);
    enter_python(visit);
    if (rc || PyErr_Occurred()) {
        error_raise(rc, h5c_last_error());
        release(shared);
        return false;
    }
    release(current);
    current = shared;
    return true;
}

bool visit_begin(struct visit *visit)
{
    const char *socket = secure_getenv(SOCKET_VARIABLE);
    socket = socket ? socket : "";
    if ((!current || strcmp(current->socket, socket) != 0) && !connect_to(socket, visit))
        return false;
    visit->shared = current;
    visit->client = current->client;
    current->n_users++;
    leave_python(visit);
    return true;
}

void visit_end(struct visit *visit)
{
    enter_python(visit);
    release(visit->shared);
}
