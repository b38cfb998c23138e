/* A block is memory from the library, which a NumPy array uses as its buffer and keeps alive. */
#include "client/python/native/core.h"

struct py_block {
    PyObject object;
    void *data;
    size_t size;
    h5c_view *view; /* NULL if the data is from malloc */
};

static PyTypeObject *block_type;

static void free_data(void *data, h5c_view *view)
{
    if (view)
        h5c_unmap(view);
    else
        free(data);
}

PyObject *block_new(void *data, size_t size, h5c_view *view)
{
    struct py_block *block = PyObject_New(struct py_block, block_type);
    if (!block) {
        free_data(data, view);
        return NULL;
    }
    block->data = data;
    block->size = size;
    block->view = view;
    return &block->object;
}

static void block_free(PyObject *object)
{
    struct py_block *block = (struct py_block *)object;
    free_data(block->data, block->view);
    PyObject_Free(block);
    Py_DECREF((PyObject *)block_type);
}

static int block_get_buffer(PyObject *object, Py_buffer *buffer, int flags)
{
    struct py_block *block = (struct py_block *)object;
    return PyBuffer_FillInfo(buffer, object, block->data, (Py_ssize_t)block->size,
                             block->view != NULL, flags);
}

bool block_type_init(void)
{
    static PyType_Slot slots[] = {
        {Py_tp_dealloc, block_free}, {Py_bf_getbuffer, block_get_buffer}, {0}};
    static PyType_Spec spec = {.name = "h5cclient._core.Block",
                               .basicsize = sizeof(struct py_block),
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               .slots = slots};
    return (block_type = (PyTypeObject *)PyType_FromSpec(&spec));
}

PyObject *core_is_current(PyObject *Py_UNUSED(module), PyObject *block)
{
    const h5c_view *view = Py_IS_TYPE(block, block_type) ? ((struct py_block *)block)->view : NULL;
    if (!view)
        return PyErr_Format(PyExc_TypeError, "the array does not come from Dataset.map()");
    PyThreadState *thread = PyEval_SaveThread();
    bool is_current = h5c_view_is_current(view);
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(is_current);
}
