/* All the objects and attributes of a file, as _tree.py describes them. */
#include "client/python/native/core.h"
#include "h5ctools.h"

static PyObject *name_new(const char *name)
{
    return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "surrogateescape");
}

/* Nearly all types are plain numbers, for which a dtype is much cheaper than a description. */
static PyObject *type_new(const h5c_datatype *type)
{
    if (!type || type->type_class > H5C_CLASS_FLOAT)
        return datatype_new(type);
    return Py_XNewRef(PyTuple_GetItem(helpers.number_dtypes, 2 * type->number + type->big_endian));
}

static PyObject *layout_shape_new(const struct layout *layout)
{
    return layout->is_null ? Py_NewRef(Py_None) : shape_new(layout->shape, layout->rank);
}

static PyObject *attribute_new(const struct tree_item *item)
{
    const struct layout *layout = item->layout;
    size_t count = layout_count(layout);
    if (layout->type->type_class == H5C_CLASS_FIXED_STRING && layout->rank == 0)
        return PyBytes_FromStringAndSize(item->elements, (Py_ssize_t)(count * layout->type->size));
    return Py_BuildValue("NNN", type_new(layout->type), layout_shape_new(layout),
                         column_new(layout->type, item->elements, count));
}

static PyObject *object_new(const struct tree_item *item, PyObject *attributes)
{
    const struct layout *layout = item->layout;
    if (layout->kind != H5C_DATASET)
        return Py_BuildValue("NniNON", name_new(item->name), (Py_ssize_t)item->depth, layout->kind,
                             PyBool_FromLong(item->is_elsewhere), attributes,
                             type_new(layout->type));
    return Py_BuildValue(
        "NniNONKNNNNNN", name_new(item->name), (Py_ssize_t)item->depth, layout->kind,
        PyBool_FromLong(item->is_elsewhere), attributes, type_new(layout->type),
        (unsigned long long)layout->address,
        PyBool_FromLong(layout->storage == H5C_EXTERNAL || layout->storage == H5C_VIRTUAL),
        layout_shape_new(layout), shape_new(layout->max_shape, layout->rank),
        layout->storage == H5C_CHUNKED ? shape_new(layout->chunk_shape, layout->rank)
                                       : Py_NewRef(Py_None),
        pipeline_new(layout),
        item->elements ? column_new(layout->type, item->elements, 1) : Py_NewRef(Py_None));
}

/* Makes a dict of the attributes that start at `*next`, and advances `*next` past them. */
static PyObject *attributes_new(const struct file_tree *tree, size_t *next)
{
    PyObject *attributes = PyDict_New();
    for (; attributes && *next < tree->n_items && tree->items[*next].is_attribute; ++*next) {
        PyObject *name = name_new(tree->items[*next].name);
        PyObject *value = name ? attribute_new(&tree->items[*next]) : NULL;
        if (!value || PyDict_SetItem(attributes, name, value))
            Py_CLEAR(attributes);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return attributes;
}

static PyObject *objects_new(const struct file_tree *tree)
{
    PyObject *objects = PyList_New(0);
    for (size_t next = 0; objects && next < tree->n_items;) {
        size_t index = next++;
        PyObject *attributes = attributes_new(tree, &next);
        PyObject *object = attributes ? object_new(&tree->items[index], attributes) : NULL;
        if (!object || PyList_Append(objects, object))
            Py_CLEAR(objects);
        Py_XDECREF(attributes);
        Py_XDECREF(object);
    }
    return objects;
}

PyObject *core_read_tree(PyObject *Py_UNUSED(module), PyObject *path)
{
    const char *file = text_of(path);
    struct nogil nogil;
    if (!file || !nogil_begin(&nogil, file))
        return NULL;
    struct file_tree *tree;
    int rc = tools_read_tree(nogil.client, file, &tree);
    struct shared_client *shared = nogil_end_keeping_client(&nogil, rc);
    PyObject *result =
        rc || PyErr_Occurred()
            ? error_raise(rc, h5c_last_error())
            : Py_BuildValue("NN", objects_new(tree), PyBool_FromLong(tree->has_dangling_link));
    tools_free_tree(tree);
    shared_client_unref(shared);
    return result;
}
