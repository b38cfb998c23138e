/* Names, descriptions, listings and traversals. */
#include "client/python/native/core.h"
#include "h5ctools.h"
#include "proto/util/text.h"

static void append_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

PyObject *core_locate(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                      Py_ssize_t n_arguments)
{
    if (n_arguments < 2)
        return PyErr_Format(PyExc_TypeError, "it takes a path and a name");
    const char *path = text_of(arguments[0]), *name = path ? text_of(arguments[1]) : NULL;
    struct nogil nogil;
    if (!name || !nogil_begin(&nogil, path))
        return NULL;
    h5c_kind kind;
    struct buffer elsewhere = {0};
    bool may_trust = n_arguments > 2 && arguments[2] == Py_True;
    int rc = tools_locate(nogil.client, path, name, may_trust, &kind, &elsewhere);
    const char *file = elsewhere.data;
    PyObject *result = !nogil_end(&nogil, rc) ? NULL
                       : elsewhere.size > 0   ? Py_BuildValue("iyy", kind, file, text_after(file))
                                              : PyLong_FromLong(kind);
    buffer_deinit(&elsewhere);
    return result;
}

static PyObject *info_new(const h5c_info *info)
{
    PyObject *shape = info->is_null ? Py_NewRef(Py_None) : shape_new(info->shape, info->rank);
    PyObject *fill =
        info->fill_value ? column_new(info->datatype, info->fill_value, 1) : Py_NewRef(Py_None);
    return Py_BuildValue(
        "iNKNNNNiNNi", info->kind, shape_new(info->identity, LENGTH(info->identity)),
        (unsigned long long)info->n_links, datatype_new(info->datatype), shape,
        shape_new(info->max_shape, info->rank), fill, info->storage,
        shape_new(info->chunk_shape, info->rank),
        PyObject_CallFunction((PyObject *)&PyDict_Type, "(N)", pipeline_new(tools_layout(info))),
        tools_layout(info)->never_fills);
}

static PyObject *filter_name_new(const h5c_info *info, size_t index)
{
    return Py_BuildValue("Iy", info->filters[index].id, info->filters[index].name);
}

static PyObject *stretch_new(const h5c_info *info, size_t index)
{
    const struct stretch *stretch = &tools_layout(info)->stretches[index];
    return Py_BuildValue("yKK", stretch->file, (unsigned long long)stretch->offset,
                         (unsigned long long)stretch->size);
}

static PyObject *region_new(const struct region *region)
{
    return Py_BuildValue(
        "iiN", region->kind, region->rank,
        PyBytes_FromStringAndSize((const char *)region->numbers,
                                  (Py_ssize_t)(region->n_numbers * sizeof(uint64_t))));
}

static PyObject *mapping_new(const h5c_info *info, size_t index)
{
    const struct mapping *mapping = &tools_layout(info)->mappings[index];
    return Py_BuildValue("NyyN", region_new(&mapping->target), mapping->file, mapping->dataset,
                         region_new(&mapping->source));
}

static PyObject *parts_new(const h5c_info *info, size_t n,
                           PyObject *(*part_new)(const h5c_info *, size_t))
{
    PyObject *parts = PyTuple_New((Py_ssize_t)n);
    for (size_t i = 0; parts && i < n; i++)
        tuple_put(&parts, i, part_new(info, i));
    return parts;
}

static PyObject *storage_new(const h5c_info *info)
{
    return Py_BuildValue(
        "NNNN", info_new(info), parts_new(info, info->n_filters, filter_name_new),
        parts_new(info, info->storage == H5C_EXTERNAL ? info->n_sources : 0, stretch_new),
        parts_new(info, info->storage == H5C_VIRTUAL ? info->n_sources : 0, mapping_new));
}

static PyObject *describe(PyObject *arguments, PyObject *(*result_new)(const h5c_info *))
{
    const char *path, *name, *attribute = NULL;
    struct nogil nogil;
    if (!PyArg_ParseTuple(arguments, "yy|y", &path, &name, &attribute) ||
        !nogil_begin(&nogil, path))
        return NULL;
    h5c_info *info = NULL;
    int rc = h5c_describe_attribute(nogil.client, path, name, attribute, &info);
    PyObject *result = nogil_end(&nogil, rc) ? result_new(info) : NULL;
    h5c_info_free(info);
    return result;
}

PyObject *core_describe(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return describe(arguments, info_new);
}

PyObject *core_describe_storage(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    return describe(arguments, storage_new);
}

PyObject *core_user_block_size(PyObject *Py_UNUSED(module), PyObject *file)
{
    const char *path = text_of(file);
    struct nogil nogil;
    if (!path || !nogil_begin(&nogil, path))
        return NULL;
    uint64_t size = 0;
    int rc = tools_user_block_size(nogil.client, path, &size);
    return nogil_end(&nogil, rc) ? PyLong_FromUnsignedLongLong(size) : NULL;
}

PyObject *core_find_path(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path, *name;
    struct nogil nogil;
    if (!PyArg_ParseTuple(arguments, "yy", &path, &name) || !nogil_begin(&nogil, path))
        return NULL;
    char *found;
    int rc = h5c_find_path(nogil.client, path, name, &found);
    PyObject *result = nogil_end(&nogil, rc) ? PyBytes_FromString(found) : NULL;
    free(found);
    return result;
}

PyObject *core_prefetch(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *pairs;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &pairs))
        return NULL;
    size_t n = (size_t)PyTuple_Size(pairs) / 2;
    const char **files = PyMem_New(const char *, 2 * n);
    if (!files)
        return PyErr_NoMemory();
    const char **datasets = files + n;
    for (size_t i = 0; i < n && !PyErr_Occurred(); i++) {
        PyObject *dataset = PyTuple_GetItem(pairs, (Py_ssize_t)(2 * i + 1));
        files[i] = text_of(PyTuple_GetItem(pairs, (Py_ssize_t)(2 * i)));
        datasets[i] = files[i] && dataset != Py_None ? text_of(dataset) : NULL;
    }
    struct nogil nogil;
    if (!PyErr_Occurred() && nogil_begin(&nogil, NULL))
        nogil_end(&nogil, h5c_prefetch(nogil.client, files, datasets, n));
    PyMem_Free(files);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

PyObject *core_preload(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    PyObject *names;
    if (!PyArg_ParseTuple(arguments, "yO!", &path, &PyTuple_Type, &names))
        return NULL;
    size_t n = (size_t)PyTuple_Size(names);
    struct preload *items = PyMem_New(struct preload, n);
    if (!items)
        return PyErr_NoMemory();
    for (size_t i = 0; i < n && !PyErr_Occurred(); i++)
        items[i].name = text_of(PyTuple_GetItem(names, (Py_ssize_t)i));
    struct nogil nogil;
    if (!PyErr_Occurred() && nogil_begin(&nogil, path)) {
        tools_preload(nogil.client, path, items, n);
        nogil_end(&nogil, H5C_OK);
    }
    PyMem_Free(items);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static void append_entry(struct buffer *out, const h5c_entry *entry)
{
    append_text(out, entry->name);
    append_text(out, (char[]){(char)('0' + entry->link), '\0'});
    append_text(out, entry->target);
    append_text(out, entry->target_file);
}

static int collect(h5c_listing *listing, const char *wanted, struct buffer *out)
{
    const h5c_entry *entry;
    int rc;
    do {
        rc = wanted ? h5c_list_find(listing, wanted, &entry) : h5c_list_next(listing, &entry);
        if (rc == H5C_OK && entry)
            append_entry(out, entry);
    } while (rc == H5C_OK && entry && !wanted);
    return rc;
}

PyObject *core_entries(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path, *name, *wanted = NULL;
    int order;
    struct nogil nogil;
    if (!PyArg_ParseTuple(arguments, "yyi|y", &path, &name, &order, &wanted) ||
        !nogil_begin(&nogil, path))
        return NULL;
    h5c_listing *listing = NULL;
    struct buffer entries = {0};
    int rc =
        h5c_list(nogil.client, path, name, wanted ? TOOLS_FIND_ONLY : (h5c_order)order, &listing);
    if (rc == H5C_OK)
        rc = collect(listing, wanted, &entries);
    h5c_listing_free(listing);
    PyObject *result = !nogil_end(&nogil, rc) ? NULL
                       : entries.failed
                           ? PyErr_NoMemory()
                           : PyBytes_FromStringAndSize(entries.data, (Py_ssize_t)entries.size);
    buffer_deinit(&entries);
    return result;
}

/* The capsule's pointer is the traversal, and its context the client that the traversal needs. */
static void traversal_free(PyObject *capsule)
{
    tools_traversal_free(PyCapsule_GetPointer(capsule, NULL));
    shared_client_unref(PyCapsule_GetContext(capsule));
}

PyObject *core_traverse(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path, *name;
    int of_links = 0;
    struct nogil nogil;
    if (!PyArg_ParseTuple(arguments, "yy|p", &path, &name, &of_links) || !nogil_begin(&nogil, path))
        return NULL;
    struct traversal *traversal =
        tools_traverse(nogil.client, path, name, "", of_links ? TRAVERSE_NAMES : TRAVERSE_OBJECTS);
    struct shared_client *shared = nogil_end_keeping_client(&nogil, H5C_OK);
    PyObject *capsule =
        traversal ? PyCapsule_New(traversal, NULL, traversal_free) : PyErr_NoMemory();
    if (capsule) {
        PyCapsule_SetContext(capsule, shared);
    } else {
        tools_traversal_free(traversal);
        shared_client_unref(shared);
    }
    return capsule;
}

PyObject *core_traversal_next(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    struct traversal *traversal = PyCapsule_GetPointer(capsule, NULL);
    struct nogil nogil;
    if (!traversal)
        return NULL;
    nogil_begin_with(&nogil, PyCapsule_GetContext(capsule));
    const struct traversal_step *step = tools_traversal_next(traversal);
    shared_client_unref(nogil_end_keeping_client(&nogil, step ? step->status : H5C_OK));
    if (!step || PyErr_Occurred())
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    if (!step->path)
        return error_raise(step->status, step->error);
    const h5c_entry *link =
        step->entry ? step->entry : &(h5c_entry){.target = "", .target_file = ""};
    return Py_BuildValue("(yiyy)iN", step->path, link->link, link->target, link->target_file,
                         step->info ? (int)step->info->kind : -1,
                         step->status ? error_new(step->status, step->error) : Py_NewRef(Py_None));
}
