#include "client/python/native/call.h"

enum argument {
    PATH,
    NAME,
    KEY,
    FLAGS,
    ATTRIBUTE,
    FIELDS,
    TYPE,
    INDICES,
    RANK,
    OUT,
    N_ARGUMENTS
};

static bool is_integer(PyObject *item)
{
    /* Every NumPy array has an __index__, which fails for most. */
    return PyLong_CheckExact(item) || (PyIndex_Check(item) && !PySequence_Check(item));
}

static PyObject *const *items_of(PyObject *const *key, size_t *n)
{
    *n = PyTuple_Check(*key) ? (size_t)PyTuple_GET_SIZE(*key) : 1;
    return PyTuple_Check(*key) ? PySequence_Fast_ITEMS(*key) : key;
}

static bool is_basic(PyObject *key, bool has_list)
{
    size_t n;
    PyObject *const *items = items_of(&key, &n);
    for (size_t i = 0; i < n; i++)
        if (items[i] != Py_Ellipsis && !PySlice_Check(items[i]) && !is_integer(items[i]) &&
            !(has_list && items[i] == Py_None))
            return false;
    return true;
}

PyObject *core_is_basic(PyObject *module, PyObject *key)
{
    (void)module;
    return PyBool_FromLong(is_basic(key, false));
}

/* A number too large for this is out of range of every dataset, and still is once clamped. */
static bool take_number(PyObject *item, int64_t *number)
{
    if (item == Py_None) {
        *number = H5C_OMITTED;
        return true;
    }
    Py_ssize_t value = PyNumber_AsSsize_t(item, NULL);
    *number = MAX(value, H5C_OMITTED + 1);
    return value != -1 || !PyErr_Occurred();
}

static bool take_subscript(PyObject *item, struct bytes indices, h5c_subscript *subscript)
{
    *subscript = (h5c_subscript){.kind = H5C_ELLIPSIS};
    if (item == Py_Ellipsis)
        return true;
    if (item == Py_None) {
        *subscript = (h5c_subscript){.kind = H5C_INDEX_LIST,
                                     .indices = (const int64_t *)indices.data,
                                     .n_indices = indices.size / sizeof(int64_t)};
        return true;
    }
    subscript->kind = PySlice_Check(item) ? H5C_SLICE : H5C_INDEX;
    if (subscript->kind == H5C_INDEX)
        return take_number(item, &subscript->start);
    const PySliceObject *slice = (PySliceObject *)item;
    return take_number(slice->start, &subscript->start) &&
           take_number(slice->stop, &subscript->stop) && take_number(slice->step, &subscript->step);
}

static bool take_key(struct call *call, h5c_request *request, PyObject *key, struct bytes indices)
{
    size_t n;
    PyObject *const *items = items_of(&key, &n);
    call->keeps_axes = n == 1 && items[0] == Py_Ellipsis;
    if (n == 0 || call->keeps_axes)
        return true;
    request->subscripts = call->subscripts = PyMem_New(h5c_subscript, n);
    request->n_subscripts = n;
    if (!call->subscripts)
        return PyErr_NoMemory();
    for (size_t i = 0; i < n; i++)
        if (!take_subscript(items[i], indices, &call->subscripts[i]))
            return false;
    return true;
}

static bool take_fields(struct call *call, h5c_request *request, PyObject *fields)
{
    PyObject *const *names = items_of(&fields, &request->n_fields);
    request->fields = call->fields = PyMem_New(const char *, request->n_fields);
    if (!call->fields)
        return PyErr_NoMemory();
    for (size_t i = 0; i < request->n_fields; i++)
        if (!(call->fields[i] = text_of(names[i])))
            return false;
    return true;
}

static bool take_out(struct call *call, h5c_request *request, PyObject *out)
{
    if (PyObject_GetBuffer(out, &call->out, PyBUF_WRITABLE))
        return false;
    request->buffer = call->out.buf;
    request->buffer_size = (size_t)call->out.len;
    return true;
}

static bool take_bytes(PyObject *object, struct bytes *bytes)
{
    Py_ssize_t size = 0;
    int rc = PyBytes_AsStringAndSize(object, (char **)&bytes->data, &size);
    bytes->size = (size_t)size;
    return rc == 0;
}

int call_init(struct call *call, h5c_request *request, PyObject *const *arguments, size_t n)
{
    *call = (struct call){0};
    *request = (h5c_request){0};
    PyObject *given[N_ARGUMENTS] = {0};
    for (size_t i = 0; i < MIN(n, N_ARGUMENTS); i++)
        given[i] = arguments[i] == Py_None && i > FLAGS ? NULL : arguments[i];
    if (n <= FLAGS) {
        PyErr_BadArgument();
        return -1;
    }
    if (!is_basic(given[KEY], given[INDICES]))
        return 0;
    request->flags = PyLong_AsLong(given[FLAGS]) | H5C_STORED_ORDER | H5C_ZERO_PADDED | H5C_PACKED;
    request->type = given[TYPE] ? PyLong_AsLong(given[TYPE]) : H5C_STORED;
    request->rank = given[RANK] ? (int)PyLong_AsLong(given[RANK]) : 0;
    struct bytes indices = {0};
    if (PyErr_Occurred() || !(request->file = text_of(given[PATH])) ||
        !(request->dataset = text_of(given[NAME])) ||
        (given[ATTRIBUTE] && !(request->attribute = text_of(given[ATTRIBUTE]))) ||
        (given[FIELDS] && !take_fields(call, request, given[FIELDS])) ||
        (given[INDICES] && !take_bytes(given[INDICES], &indices)) ||
        (given[OUT] && !take_out(call, request, given[OUT])) ||
        !take_key(call, request, given[KEY], indices))
        return -1;
    if (request->rank > 0) {
        request->points = (const uint64_t *)indices.data;
        request->n_points = indices.size / sizeof(uint64_t) / (size_t)request->rank;
    }
    return 1;
}

void call_deinit(struct call *call, h5c_request *request)
{
    h5c_release(request);
    PyMem_Free(call->subscripts);
    PyMem_Free(call->fields);
    PyBuffer_Release(&call->out);
    Py_XDECREF(call->refusal);
}
