/*
 * Reads: the arguments of _core.read become a request, and its result an array. As in h5py, the
 * array of a single read owns its memory: a small result is copied there, and a large one is read
 * there. A batch's arrays keep the library's buffers. All but numbers are put together by the
 * Python side's make_value.
 */
#include "client/python/native/core.h"
#include "h5ctools.h"

/* Copying more takes longer than getting the GIL back to make an array. */
#define MOST_COPIED_BYTES (16 * KIB)

/* What a request needs beyond its arguments, which must outlive it. */
struct read_call {
    h5c_subscript *subscripts;
    const char **fields;
    Py_buffer out;
    PyObject *refusal; /* in a batch: the exception that its arguments gave */
    bool keeps_axes;   /* the key is `...`, for which h5py gives a scalar as an array */

    /* For a single read. */
    struct result_allocator allocator;
    struct nogil *nogil;
    char *scratch;    /* where a few numbers go */
    PyObject *column; /* the array that a large result goes to */
};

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

/* Anything but a tuple counts as a tuple of one. */
static size_t count_items(PyObject *key)
{
    return PyTuple_Check(key) ? (size_t)PyTuple_Size(key) : 1;
}

static PyObject *item_at(PyObject *key, size_t index)
{
    return PyTuple_Check(key) ? PyTuple_GetItem(key, (Py_ssize_t)index) : key;
}

static bool is_basic(PyObject *key, bool has_list)
{
    for (size_t i = 0, n = count_items(key); i < n; i++) {
        PyObject *item = item_at(key, i);
        if (item != Py_Ellipsis && !PySlice_Check(item) && !is_integer(item) &&
            !(has_list && item == Py_None))
            return false;
    }
    return true;
}

PyObject *core_is_basic(PyObject *Py_UNUSED(module), PyObject *key)
{
    return PyBool_FromLong(is_basic(key, false));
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
    /* A number beyond Py_ssize_t is out of range of every dataset, and still is once clamped. */
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Check(item))
        PySlice_Unpack(item, &start, &stop, &step);
    else
        start = PyNumber_AsSsize_t(item, NULL);
    *subscript = (h5c_subscript){.kind = PySlice_Check(item) ? H5C_SLICE : H5C_INDEX,
                                 .start = MAX(start, H5C_OMITTED + 1),
                                 .stop = MAX(stop, H5C_OMITTED + 1),
                                 .step = step};
    return !PyErr_Occurred();
}

static bool take_key(struct read_call *call, h5c_request *request, PyObject *key,
                     struct bytes indices)
{
    size_t n = count_items(key);
    call->keeps_axes = n == 1 && item_at(key, 0) == Py_Ellipsis;
    if (n == 0 || call->keeps_axes)
        return true;
    request->subscripts = call->subscripts = PyMem_New(h5c_subscript, n);
    request->n_subscripts = n;
    if (!call->subscripts)
        return PyErr_NoMemory();
    for (size_t i = 0; i < n; i++)
        if (!take_subscript(item_at(key, i), indices, &call->subscripts[i]))
            return false;
    return true;
}

static bool take_fields(struct read_call *call, h5c_request *request, PyObject *fields)
{
    request->n_fields = count_items(fields);
    request->fields = call->fields = PyMem_New(const char *, request->n_fields);
    if (!call->fields)
        return PyErr_NoMemory();
    for (size_t i = 0; i < request->n_fields; i++)
        if (!(call->fields[i] = text_of(item_at(fields, i))))
            return false;
    return true;
}

static bool take_out(struct read_call *call, h5c_request *request, PyObject *out)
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

/* 1 if the call is ready, 0 if its key is not basic, or -1 on error. Always call call_deinit. */
static int call_init(struct read_call *call, h5c_request *request, PyObject *const *arguments,
                     size_t n)
{
    *call = (struct read_call){0};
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
    request->flags = PyLong_AsLong(given[FLAGS]) | H5C_STORED_ORDER | H5C_ZERO_PADDED | H5C_PACKED |
                     H5C_REFS_BY_ADDRESS;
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

static void call_deinit(struct read_call *call, h5c_request *request)
{
    h5c_release(request);
    PyMem_Free(call->subscripts);
    PyMem_Free(call->fields);
    PyBuffer_Release(&call->out);
    Py_XDECREF(call->refusal);
    Py_XDECREF(call->column);
}

/* The array's memory, which lasts as long as the array; or NULL with an exception. */
static void *memory_of(PyObject *array)
{
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE))
        return NULL;
    void *memory = view.buf;
    PyBuffer_Release(&view);
    return memory;
}

static bool is_plain_number(const h5c_datatype *type)
{
    return type->type_class <= H5C_CLASS_FLOAT;
}

/* With no block, the array has memory of its own. */
static PyObject *numbers_new(const h5c_request *request, PyObject *shape, PyObject *block)
{
    const h5c_datatype *type = request->datatype;
    PyObject *dtype = PyTuple_GetItem(helpers.number_dtypes, 2 * type->number + type->big_endian);
    return dtype ? PyObject_CallFunctionObjArgs(helpers.ndarray, shape, dtype, block, NULL) : NULL;
}

/* Makes an array with one axis, since the result's shape is not final yet. */
static PyObject *empty_column_new(const h5c_request *request)
{
    const h5c_datatype *type = request->datatype;
    PyObject *count = PyLong_FromSize_t(request->size / type->size);
    PyObject *column = !count                  ? NULL
                       : is_plain_number(type) ? numbers_new(request, count, NULL)
                                               : PyObject_CallFunction(helpers.make_column, "NO",
                                                                       datatype_new(type), count);
    Py_XDECREF(count);
    return column;
}

static void *allocate_result(struct result_allocator *allocator, const h5c_request *request)
{
    struct read_call *call = CONTAINER_OF(allocator, struct read_call, allocator);
    const h5c_datatype *type = request->datatype;
    bool is_large = request->size > MOST_COPIED_BYTES && !type->has_pointers;
    /* A scalar keeps the library's buffer. */
    bool is_few = !is_large && is_plain_number(type) && request->size > type->size;
    void *memory = is_few ? call->scratch : NULL;
    if (!is_large && !call->column)
        return memory;
    PyEval_RestoreThread(call->nogil->thread);
    Py_CLEAR(call->column); /* an earlier attempt may have made one */
    if (is_large && !PyErr_Occurred())
        memory = memory_of(call->column = empty_column_new(request));
    call->nogil->thread = PyEval_SaveThread();
    return memory;
}

/* The size stays the same, so NumPy resizes the array in place. */
static PyObject *column_reshape(PyObject *column, PyObject *shape)
{
    PyObject *done = PyObject_CallMethod(column, "resize", "(O)", shape);
    Py_XDECREF(done);
    return done ? Py_NewRef(column) : NULL;
}

static PyObject *numbers_copy(const h5c_request *request, PyObject *shape)
{
    PyObject *array = numbers_new(request, shape, NULL);
    void *memory = memory_of(array);
    if (memory)
        memcpy(memory, request->buffer, request->size);
    else
        Py_CLEAR(array);
    return array;
}

static PyObject *payload_new(h5c_request *request)
{
    const h5c_datatype *type = request->datatype;
    if (type->has_pointers)
        return column_new(type, request->buffer, request->size / type->size);
    void *taken = request->buffer;
    request->buffer = NULL;
    return block_new(taken, request->size, NULL);
}

static PyObject *result_new(const struct read_call *call, h5c_request *request)
{
    const h5c_datatype *type = request->datatype;
    if (type->type_class == H5C_CLASS_STRING && request->result_rank == 0 && !request->is_null &&
        !call->keeps_axes && !call->out.obj)
        return PyBytes_FromString(*(const char **)request->buffer);
    PyObject *shape = request->is_null ? Py_NewRef(Py_None)
                                       : shape_new(request->result_shape, request->result_rank);
    if (!shape || call->out.obj)
        return Py_BuildValue("NN", shape, shape ? datatype_new(type) : NULL);
    bool is_numbers = is_plain_number(type) && request->result_rank > 0;
    PyObject *payload = NULL, *result = NULL;
    if (is_numbers && call->nogil)
        result = call->column ? column_reshape(call->column, shape) : numbers_copy(request, shape);
    else
        payload = call->column ? Py_NewRef(call->column) : payload_new(request);
    if (payload && is_numbers)
        result = numbers_new(request, shape, payload);
    else if (payload)
        result = PyObject_CallFunction(helpers.make_value, "NOOiy", datatype_new(type), shape,
                                       payload, call->keeps_axes, request->file);
    Py_XDECREF(payload);
    Py_DECREF(shape);
    return result;
}

PyObject *core_read(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t n_arguments)
{
    struct read_call call;
    h5c_request request;
    struct nogil nogil;
    _Alignas(max_align_t) char scratch[MOST_COPIED_BYTES];
    int ready = call_init(&call, &request, arguments, (size_t)n_arguments);
    PyObject *result = ready == 0 ? Py_NewRef(Py_NotImplemented) : NULL;
    if (ready > 0 && nogil_begin(&nogil, request.file)) {
        call.allocator.allocate = allocate_result;
        call.scratch = scratch;
        call.nogil = &nogil;
        tools_set_allocator(&request, &call.allocator);
        if (nogil_end(&nogil, h5c_read(nogil.client, &request)))
            result = result_new(&call, &request);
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
        if (!message || PyList_SetItem(messages, (Py_ssize_t)i, message))
            Py_CLEAR(messages);
    }
    return messages;
}

static PyObject *read_all(const struct read_call *calls, h5c_request *requests, size_t n)
{
    struct nogil nogil;
    if (!nogil_begin(&nogil, NULL))
        return NULL;
    shared_client_unref(nogil_end_keeping_client(&nogil, h5c_read_many(nogil.client, requests, n)));
    PyObject *results = PyErr_Occurred() ? NULL : messages_new(requests, n);
    for (size_t i = 0; results && i < n; i++) {
        const char *message = PyBytes_AsString(PyList_GetItem(results, (Py_ssize_t)i));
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
static bool init_from_tuple(struct read_call *call, h5c_request *request, PyObject *tuple)
{
    PyObject *arguments[N_ARGUMENTS];
    size_t n = MIN(count_items(tuple), N_ARGUMENTS);
    for (size_t i = 0; i < n; i++)
        arguments[i] = item_at(tuple, i);
    int ready = call_init(call, request, arguments, n);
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

PyObject *core_read_many(PyObject *Py_UNUSED(module), PyObject *calls)
{
    PyObject *tuples = PySequence_Tuple(calls), *results = NULL;
    if (!tuples)
        return NULL;
    size_t n = count_items(tuples), n_begun = 0;
    struct read_call *held = PyMem_New(struct read_call, n);
    h5c_request *requests = PyMem_New(h5c_request, n);
    bool ready = (held && requests) || PyErr_NoMemory();
    for (; ready && held && requests && n_begun < n; n_begun++)
        ready = init_from_tuple(&held[n_begun], &requests[n_begun], item_at(tuples, n_begun));
    if (ready && held && requests)
        results = read_all(held, requests, n);
    for (size_t i = 0; i < n_begun; i++)
        call_deinit(&held[i], &requests[i]);
    PyMem_Free(held);
    PyMem_Free(requests);
    Py_DECREF(tuples);
    return results;
}

PyObject *core_map(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path, *name;
    unsigned long long first_row, n_rows;
    struct nogil nogil;
    if (!PyArg_ParseTuple(arguments, "yyKK", &path, &name, &first_row, &n_rows) ||
        !nogil_begin(&nogil, path))
        return NULL;
    h5c_view *view = NULL;
    if (!nogil_end(&nogil, h5c_map(nogil.client, path, name, first_row, n_rows, &view))) {
        h5c_unmap(view);
        return NULL;
    }
    PyObject *type = datatype_new(view->datatype), *shape = shape_new(view->shape, view->rank);
    return Py_BuildValue("NNN", type, shape, block_new((void *)view->data, view->size, view));
}
