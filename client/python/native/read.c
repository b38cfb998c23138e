/* Reads, and their results as arrays. */
#include "client/python/native/call.h"

static PyObject *numbers_new(const h5c_request *request, PyObject *shape, PyObject *block)
{
    const h5c_datatype *type = request->datatype;
    PyObject *dtype = PyTuple_GetItem(helpers.number_dtypes, 2 * type->number + type->big_endian);
    PyObject *arguments[] = {shape, dtype, block};
    return dtype ? PyObject_Vectorcall(helpers.ndarray, arguments, LENGTH(arguments), NULL) : NULL;
}

static PyObject *payload_new(h5c_request *request)
{
    const h5c_datatype *type = request->datatype;
    if (type->has_pointers)
        return column_new(type, request->buffer, request->size / type->size);
    void *taken = request->buffer;
    request->buffer = NULL;
    return block_from_memory(taken, request->size);
}

static PyObject *result_new(const struct call *call, h5c_request *request)
{
    const h5c_datatype *type = request->datatype;
    PyObject *shape = request->is_null ? Py_NewRef(Py_None)
                                       : shape_new(request->result_shape, request->result_rank);
    if (!shape || call->out.obj)
        return Py_BuildValue("NN", shape, shape ? datatype_new(type) : NULL);
    PyObject *payload = payload_new(request), *result = NULL;
    if (payload && type->type_class <= H5C_CLASS_FLOAT && request->result_rank > 0)
        result = numbers_new(request, shape, payload);
    else if (payload)
        result = PyObject_CallFunction(helpers.make_value, "NOOi", datatype_new(type), shape,
                                       payload, call->keeps_axes);
    Py_XDECREF(payload);
    Py_DECREF(shape);
    return result;
}

PyObject *core_read(PyObject *module, PyObject *const *arguments, Py_ssize_t n_arguments)
{
    (void)module;
    struct call call;
    h5c_request request;
    struct visit visit;
    int ready = call_init(&call, &request, arguments, (size_t)n_arguments);
    PyObject *result = ready == 0 ? Py_NewRef(Py_NotImplemented) : NULL;
    if (ready > 0 && visit_begin(&visit)) {
        int rc = h5c_read(visit.client, &request);
        visit_end(&visit);
        result =
            rc || PyErr_Occurred() ? error_raise(rc, request.message) : result_new(&call, &request);
    }
    call_deinit(&call, &request);
    return result;
}

/* Messages last only until the next call, and making a value may run any Python code. */
static PyObject *messages_new(const h5c_request *requests, size_t n)
{
    PyObject *messages = PyList_New((Py_ssize_t)n);
    for (size_t i = 0; messages && i < n; i++) {
        PyObject *message = PyBytes_FromString(requests[i].message);
        PyList_SET_ITEM(messages, (Py_ssize_t)i, message);
        if (!message)
            Py_CLEAR(messages);
    }
    return messages;
}

static PyObject *read_all(const struct call *calls, h5c_request *requests, size_t n)
{
    struct visit visit;
    if (!visit_begin(&visit))
        return NULL;
    h5c_read_many(visit.client, requests, n);
    visit_end(&visit);
    PyObject *results = PyErr_Occurred() ? NULL : messages_new(requests, n);
    for (size_t i = 0; results && i < n; i++) {
        const char *message = PyBytes_AS_STRING(PyList_GET_ITEM(results, i));
        PyObject *result = calls[i].refusal     ? Py_NewRef(calls[i].refusal)
                           : requests[i].status ? error_new(requests[i].status, message)
                                                : result_new(&calls[i], &requests[i]);
        h5c_release(&requests[i]);
        if (!result || PyList_SetItem(results, (Py_ssize_t)i, result))
            Py_CLEAR(results);
    }
    return results;
}

/* A bad argument fails only its own request, which is left with no file to read. */
static bool init_from_tuple(struct call *call, h5c_request *request, PyObject *tuple)
{
    size_t n = PyTuple_Check(tuple) ? (size_t)PyTuple_GET_SIZE(tuple) : 0;
    int ready = call_init(call, request, n ? PySequence_Fast_ITEMS(tuple) : NULL, n);
    if (ready >= 0 || !PyErr_ExceptionMatches(PyExc_Exception))
        return ready > 0 || (ready == 0 && PyErr_BadArgument());
    PyObject *type, *traceback;
    PyErr_Fetch(&type, &call->refusal, &traceback);
    PyErr_NormalizeException(&type, &call->refusal, &traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    *request = (h5c_request){0};
    return true;
}

PyObject *core_read_many(PyObject *module, PyObject *calls)
{
    (void)module;
    PyObject *tuples = PySequence_Tuple(calls), *results = NULL;
    if (!tuples)
        return NULL;
    size_t n = (size_t)PyTuple_GET_SIZE(tuples), n_begun = 0;
    struct call *held = PyMem_New(struct call, n);
    h5c_request *requests = PyMem_New(h5c_request, n);
    bool ready = (held && requests) || PyErr_NoMemory();
    for (; ready && held && requests && n_begun < n; n_begun++)
        ready =
            init_from_tuple(&held[n_begun], &requests[n_begun], PyTuple_GET_ITEM(tuples, n_begun));
    if (ready && held && requests)
        results = read_all(held, requests, n);
    for (size_t i = 0; i < n_begun; i++)
        call_deinit(&held[i], &requests[i]);
    PyMem_Free(held);
    PyMem_Free(requests);
    Py_DECREF(tuples);
    return results;
}

PyObject *core_map(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path, *name;
    unsigned long long first_row, n_rows;
    struct visit visit;
    if (!PyArg_ParseTuple(arguments, "yyKK", &path, &name, &first_row, &n_rows) ||
        !visit_begin(&visit))
        return NULL;
    h5c_view *view = NULL;
    int rc = h5c_map(visit.client, path, name, first_row, n_rows, &view);
    visit_end(&visit);
    if (rc || PyErr_Occurred()) {
        h5c_unmap(view);
        return error_raise(rc, h5c_last_error());
    }
    PyObject *type = datatype_new(view->datatype), *shape = shape_new(view->shape, view->rank);
    return Py_BuildValue("NNN", type, shape, block_from_view(view));
}
