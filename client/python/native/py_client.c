/* The clients that all threads and files share, and the GIL around calls to them. */
#include "client/python/native/core.h"
#include "h5creport.h"
#include "proto/model/pinned_name.h"
#include "proto/util/kernel.h"
#include "proto/util/table.h"
#include "proto/wire/endpoint.h"

/* libhdf5 can read a held file, so wait little for the daemon, and back off if it fails. */
#define HELD_TIMEOUT_MS 2000
#define LEAST_BACKOFF (5 * SECOND)
#define BACKOFF_PER_WAIT 10

/* The GIL guards the shared clients and the backoff. */
struct shared_client {
    h5c_client *client;
    size_t n_users;
    char socket[]; /* as the environment named it at the time of the connection */
};

static struct shared_client *for_paths, *for_held_files;
static int64_t backoff_until; /* applies only to the socket whose hash is `backoff_socket` */
static uint64_t backoff_socket;
static _Thread_local struct nogil *innermost;

/* Python runs signal handlers only in the main thread, so others need not wait for the GIL. */
static bool run_signal_handlers(void *Py_UNUSED(context))
{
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

static const char *named_socket(void)
{
    const char *socket = secure_getenv(SOCKET_VARIABLE);
    return socket ? socket : "";
}

static void back_off_if_unanswered(const struct nogil *nogil, int status)
{
    if (!nogil->is_for_held_file ||
        (status != H5C_ERR_NO_DAEMON && status != H5C_ERR_TIMEOUT && status != H5C_ERR_PROTOCOL))
        return;
    int64_t wait = status == H5C_ERR_TIMEOUT ? HELD_TIMEOUT_MS * MILLISECOND : 0;
    backoff_until = monotonic_ns() + MAX(LEAST_BACKOFF, BACKOFF_PER_WAIT * wait);
    backoff_socket = hash_bytes(named_socket(), strlen(named_socket()));
}

static bool is_backing_off(const char *socket)
{
    if (backoff_until &&
        (monotonic_ns() > backoff_until || backoff_socket != hash_bytes(socket, strlen(socket))))
        backoff_until = 0;
    return backoff_until;
}

static bool connect_to(const char *socket, struct nogil *nogil, struct shared_client **current)
{
    size_t size = strlen(socket) + 1;
    struct shared_client *shared = malloc(sizeof *shared + size);
    if (!shared) {
        PyErr_NoMemory();
        return false;
    }
    shared->n_users = 1;
    memcpy(shared->socket, socket, size);
    h5c_options options = {.socket = shared->socket,
                           .timeout_ms = nogil->is_for_held_file ? HELD_TIMEOUT_MS : 0,
                           .interrupted = run_signal_handlers};
    release_gil(nogil);
    int rc = h5c_connect(&shared->client, &options);
    acquire_gil(nogil);
    if (rc || PyErr_Occurred()) {
        back_off_if_unanswered(nogil, rc);
        error_raise(rc, h5c_last_error());
        shared_client_unref(shared);
        return false;
    }
    shared_client_unref(*current);
    *current = shared;
    return true;
}

void nogil_begin_with(struct nogil *nogil, struct shared_client *shared)
{
    nogil->is_for_held_file = shared == for_held_files;
    nogil->shared = shared;
    shared->n_users++;
    nogil->client = shared->client;
    release_gil(nogil);
}

static bool begin(struct nogil *nogil, bool is_for_held_file)
{
    const char *socket = named_socket();
    struct shared_client **current = is_for_held_file ? &for_held_files : &for_paths;
    nogil->is_for_held_file = is_for_held_file;
    if (is_for_held_file && is_backing_off(socket)) {
        error_raise(H5C_ERR_NO_DAEMON, "the daemon has failed to answer a moment ago");
        return false;
    }
    if ((!*current || strcmp((*current)->socket, socket) != 0) &&
        !connect_to(socket, nogil, current))
        return false;
    nogil_begin_with(nogil, *current);
    return true;
}

bool nogil_begin(struct nogil *nogil, const char *file)
{
    return begin(nogil, file && pinned_name_path(file));
}

bool nogil_is_interrupted(void)
{
    return innermost;
}

bool nogil_begin_holding(struct nogil *nogil)
{
    return begin(nogil, true);
}

struct shared_client *nogil_end_keeping_client(struct nogil *nogil, int status)
{
    acquire_gil(nogil);
    back_off_if_unanswered(nogil, status);
    return nogil->shared;
}

bool nogil_end(struct nogil *nogil, int status)
{
    shared_client_unref(nogil_end_keeping_client(nogil, status));
    if (status)
        error_raise(status, h5c_last_error());
    return !PyErr_Occurred();
}

/* It starts no daemon: the program may never have asked for one. */
PyObject *core_count_open(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                          Py_ssize_t n_arguments)
{
    if (n_arguments != 3)
        return PyErr_Format(PyExc_TypeError, "count_open takes three arguments");
    const char *path = PyBytes_AsString(arguments[0]);
    long reason = path ? PyLong_AsLong(arguments[1]) : -1;
    if (reason && (reason < FIRST_NATIVE_REASON || reason > LAST_NATIVE_REASON))
        return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "there is no such reason");
    h5c_client *client = for_held_files ? for_held_files->client : NULL;
    struct nogil nogil;
    bool may_wait = tools_is_traced(client);
    if (may_wait)
        nogil_begin_with(&nogil, for_held_files);
    tools_count_open(client, path, (unsigned)reason, arguments[2] == Py_True);
    return !may_wait || nogil_end(&nogil, H5C_OK) ? Py_NewRef(Py_None) : NULL;
}
