/* _core.Handle: a pinned file, which closes with its last reference. */
#include "client/python/native/core.h"

#include <structmember.h>
#include <sys/queue.h>

#include "h5ctools.h"

struct py_handle {
    PyObject object;
    h5c_file *file;
    PyObject *name; /* None once it is closed */
    uint64_t identity[2];
    LIST_ENTRY(py_handle) among_open;
};

/* The GIL guards it. */
static LIST_HEAD(, py_handle) open_handles;

static PyObject *handle_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    const char *path;
    int locks;
    struct nogil nogil;
    if (!PyArg_ParseTuple(arguments, "yp", &path, &locks) || !nogil_begin(&nogil))
        return NULL;
    h5c_file *file;
    int rc = tools_open(nogil.client, path, locks, &file);
    nogil_end(&nogil);
    PyObject *name = rc || PyErr_Occurred() ? error_raise(rc, h5c_last_error())
                                            : PyBytes_FromString(h5c_file_name(file));
    struct py_handle *handle = name ? (struct py_handle *)PyType_GenericAlloc(type, 0) : NULL;
    if (!handle) {
        Py_XDECREF(name);
        h5c_close(file);
        return NULL;
    }
    handle->file = file;
    handle->name = name;
    h5c_file_identity(file, handle->identity);
    LIST_INSERT_HEAD(&open_handles, handle, among_open);
    return &handle->object;
}

static void close_file(struct py_handle *handle)
{
    if (!handle->file)
        return;
    LIST_REMOVE(handle, among_open);
    h5c_close(handle->file);
    handle->file = NULL;
    Py_CLEAR(handle->name);
}

static void handle_free(PyObject *object)
{
    close_file((struct py_handle *)object);
    PyTypeObject *type = Py_TYPE(object);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}

static PyObject *handle_close(PyObject *object, PyObject *unused)
{
    (void)unused;
    close_file((struct py_handle *)object);
    return Py_NewRef(Py_None);
}

static PyObject *handle_path(PyObject *object, PyObject *unused)
{
    (void)unused;
    const h5c_file *file = ((struct py_handle *)object)->file;
    if (!file)
        return error_raise(H5C_ERR_INVALID, "the file has been closed");
    const char *path;
    int rc = h5c_file_path(file, &path);
    return rc ? error_raise(rc, h5c_last_error()) : PyBytes_FromString(path);
}

PyObject *handle_type_new(void)
{
    static PyMethodDef methods[] = {
        {"close", handle_close, METH_NOARGS, NULL}, {"path", handle_path, METH_NOARGS, NULL}, {0}};
    static PyMemberDef members[] = {
        {"name", T_OBJECT, offsetof(struct py_handle, name), READONLY, NULL},
        {"device", T_ULONGLONG, offsetof(struct py_handle, identity[0]), READONLY, NULL},
        {"inode", T_ULONGLONG, offsetof(struct py_handle, identity[1]), READONLY, NULL},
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
    return PyType_FromSpec(&spec);
}

PyObject *core_open_handles(PyObject *module, PyObject *arguments)
{
    (void)module;
    unsigned long long device = 0, inode = 0;
    PyObject *found = PyArg_ParseTuple(arguments, "|KK", &device, &inode) ? PyList_New(0) : NULL;
    struct py_handle *handle;
    LIST_FOREACH (handle, &open_handles, among_open) {
        bool is_wanted = PyTuple_Size(arguments) == 0 ||
                         (handle->identity[0] == device && handle->identity[1] == inode);
        /* One with no reference is being freed, and its subclass's part may run any code. */
        if (found && is_wanted && Py_REFCNT(&handle->object) > 0 &&
            PyList_Append(found, &handle->object))
            Py_CLEAR(found);
    }
    return found;
}
