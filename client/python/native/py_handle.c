/* _core.Handle: one hold on a held file, which ends with the object's last reference. */
#include "client/python/native/core.h"

#include <dlfcn.h>
#include <structmember.h>
#include <sys/queue.h>

#include "h5chold.h"
#include "proto/util/threads.h"
#include "proto/wire/plugin_path.h"

#define N_BUCKETS 1024
#define CALL_POLL_TIME (100 * MICROSECOND)

struct py_handle {
    PyObject object;
    h5c_file *file;
    PyObject *name; /* NULL, which Python sees as None, once the handle is closed */
    uint64_t identity[2];
    char is_in_doubt;
    unsigned n_loans; /* loans under way, for which the file must outlast a close */
    LIST_ENTRY(py_handle) among_open;
};

static PyTypeObject *handle_type;
/* The open handles, hashed by inode. The GIL guards them. */
static LIST_HEAD(, py_handle) open_handles[N_BUCKETS];

/* The new handle takes over the hold on `file`, even if it fails. */
static PyObject *handle_around(PyTypeObject *type, h5c_file *file, bool is_in_doubt)
{
    PyObject *name = PyBytes_FromString(h5c_file_name(file));
    struct py_handle *handle = name ? (struct py_handle *)PyType_GenericAlloc(type, 0) : NULL;
    if (!handle) {
        Py_XDECREF(name);
        tools_release(file, true);
        return NULL;
    }
    handle->file = file;
    handle->name = name;
    handle->is_in_doubt = (char)is_in_doubt;
    h5c_file_identity(file, handle->identity);
    LIST_INSERT_HEAD(&open_handles[handle->identity[1] % N_BUCKETS], handle, among_open);
    return &handle->object;
}

static PyObject *handle_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    const char *path;
    int locks;
    struct nogil nogil;
    if (!PyArg_ParseTuple(arguments, "yp", &path, &locks) || !nogil_begin_holding(&nogil))
        return NULL;
    h5c_file *file;
    bool is_in_doubt = false;
    int rc =
        tools_hold(nogil.client, path, HOLD_CHECK | (locks ? HOLD_LOCK : 0), &file, &is_in_doubt);
    if (nogil_end(&nogil, rc))
        return handle_around(type, file, is_in_doubt);
    tools_release(file, true);
    return NULL;
}

static void release_if_closed(struct py_handle *handle, bool keeps_locks)
{
    if (handle->name || handle->n_loans > 0)
        return;
    tools_release(handle->file, keeps_locks);
    handle->file = NULL;
}

/* As in h5py, a read that another thread has begun ends before the file is closed. */
static void await_calls(const h5c_file *file)
{
    PyThreadState *thread = NULL;
    for (struct held_state state;
         (state = tools_held_state(file)).is_busy && state.is_alone && !nogil_is_interrupted();) {
        thread = thread ? thread : PyEval_SaveThread();
        sleep_ns(CALL_POLL_TIME);
    }
    if (thread)
        PyEval_RestoreThread(thread);
}

static PyObject *close_with(PyObject *object, bool keeps_locks)
{
    struct py_handle *handle = (struct py_handle *)object;
    if (handle->name) {
        LIST_REMOVE(handle, among_open);
        Py_CLEAR(handle->name);
        if (handle->n_loans == 0) /* the end of a loan might release the file during the wait */
            await_calls(handle->file);
        release_if_closed(handle, keeps_locks);
    }
    return Py_None;
}

static void handle_free(PyObject *object)
{
    close_with(object, false);
    PyTypeObject *type = Py_TYPE(object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}

static PyObject *handle_close(PyObject *object, PyObject *Py_UNUSED(unused))
{
    return Py_NewRef(close_with(object, false));
}

static PyObject *handle_give_up(PyObject *object, PyObject *Py_UNUSED(unused))
{
    return Py_NewRef(close_with(object, true));
}

/* NULL with an exception if the handle has been closed. */
static h5c_file *file_of(PyObject *object)
{
    const struct py_handle *handle = (struct py_handle *)object;
    if (!handle->name)
        error_raise(H5C_ERR_INVALID, "the file has been closed");
    return handle->name ? handle->file : NULL;
}

static PyObject *handle_path(PyObject *object, PyObject *Py_UNUSED(unused))
{
    const h5c_file *file = file_of(object);
    return file ? PyBytes_FromString(tools_present_path(file)) : NULL;
}

static PyObject *handle_is_alone(PyObject *object, PyObject *Py_UNUSED(unused))
{
    const h5c_file *file = file_of(object);
    return file ? PyBool_FromLong(tools_held_state(file).is_alone) : NULL;
}

static PyObject *handle_lend(PyObject *object, PyObject *arguments)
{
    PyObject *function;
    const char *only = NULL;
    h5c_file *file = PyArg_ParseTuple(arguments, "O|y", &function, &only) ? file_of(object) : NULL;
    if (!file)
        return NULL;
    int rc = tools_lend(file, only);
    if (rc)
        return error_raise(rc, h5c_last_error());
    struct py_handle *handle = (struct py_handle *)object;
    handle->n_loans++;
    PyObject *result = PyObject_CallNoArgs(function);
    tools_lend(NULL, NULL);
    handle->n_loans--;
    release_if_closed(handle, false);
    return result;
}

static PyObject *handle_take_source(PyObject *object, PyObject *address)
{
    uint64_t dataset = PyLong_AsUnsignedLongLong(address), index;
    h5c_file *file = PyErr_Occurred() ? NULL : file_of(object);
    char path[PATH_MAX];
    h5c_file *source = file ? tools_take_source(file, dataset, &index, path) : NULL;
    if (!source)
        return file ? Py_NewRef(Py_None) : NULL;
    return Py_BuildValue("KyN", (unsigned long long)index, path,
                         handle_around(handle_type, source, false));
}

bool handle_type_add(PyObject *module)
{
    static PyMethodDef methods[] = {{"close", handle_close, METH_NOARGS, NULL},
                                    {"give_up", handle_give_up, METH_NOARGS, NULL},
                                    {"is_alone", handle_is_alone, METH_NOARGS, NULL},
                                    {"lend", handle_lend, METH_VARARGS, NULL},
                                    {"path", handle_path, METH_NOARGS, NULL},
                                    {"take_source", handle_take_source, METH_O, NULL},
                                    {0}};
    static PyMemberDef members[] = {
        {"name", T_OBJECT, offsetof(struct py_handle, name), READONLY, NULL},
        {"device", T_ULONGLONG, offsetof(struct py_handle, identity[0]), READONLY, NULL},
        {"inode", T_ULONGLONG, offsetof(struct py_handle, identity[1]), READONLY, NULL},
        {"is_in_doubt", T_BOOL, offsetof(struct py_handle, is_in_doubt), READONLY, NULL},
        {0}};
    static PyType_Slot slots[] = {{Py_tp_new, handle_new},
                                  {Py_tp_dealloc, handle_free},
                                  {Py_tp_methods, methods},
                                  {Py_tp_members, members},
                                  {0}};
    static PyType_Spec spec = {.name = "h5cclient._core.Handle",
                               .basicsize = sizeof(struct py_handle),
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                               .slots = slots};
    handle_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return handle_type && PyModule_AddType(module, handle_type) == 0;
}

PyObject *core_open_handles(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    unsigned long long device = 0, inode = 0;
    PyObject *found = PyArg_ParseTuple(arguments, "|KK", &device, &inode) ? PyList_New(0) : NULL;
    bool wants_all = PyTuple_Size(arguments) == 0;
    for (size_t i = 0; i < (wants_all ? N_BUCKETS : 1); i++) {
        struct py_handle *handle;
        LIST_FOREACH (handle, &open_handles[(inode + i) % N_BUCKETS], among_open) {
            bool is_wanted =
                wants_all || (handle->identity[0] == device && handle->identity[1] == inode);
            /* Skip a handle that is being freed: its subclass's destructor may have called us. */
            if (found && is_wanted && Py_REFCNT(&handle->object) > 0 &&
                PyList_Append(found, &handle->object))
                Py_CLEAR(found);
        }
    }
    return found;
}

/* The connector watches its libhdf5 itself, and holds files that this module would not know of. */
static bool has_connector(void *library)
{
    int (*is_registered)(const char *) = dlsym(library, "H5VLis_connector_registered_by_name");
    return is_registered && is_registered(CONNECTOR_NAME) > 0;
}

PyObject *core_watch(PyObject *Py_UNUSED(module), PyObject *extension)
{
    const char *path = text_of(extension);
    if (!path)
        return NULL;
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library || has_connector(library))
        return error_raise(H5C_ERR_UNSUPPORTED, library ? "its libhdf5 has the h5cached connector"
                                                        : "it has not been loaded");
    bool locks = false;
    int rc = tools_watch(library, NULL, &locks); /* a notice could deadlock on the GIL */
    return rc ? error_raise(rc, h5c_last_error()) : PyBool_FromLong(locks);
}
