/* The library's errors, shapes, types and elements with pointers in them, as Python objects. */
#include "client/python/native/core.h"
#include "proto/model/layout.h"

struct helpers helpers;

PyObject *error_new(int status, const char *message)
{
    return PyObject_CallFunction(helpers.make_error, "iy", status, message);
}

PyObject *error_raise(int status, const char *message)
{
    PyObject *error = PyErr_Occurred() ? NULL : error_new(status, message);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

const char *text_of(PyObject *bytes)
{
    char *text;
    return PyBytes_AsStringAndSize(bytes, &text, NULL) ? NULL : text;
}

void tuple_put(PyObject **tuple, size_t index, PyObject *item)
{
    if (!item || PyTuple_SetItem(*tuple, (Py_ssize_t)index, item))
        Py_CLEAR(*tuple);
}

PyObject *shape_new(const uint64_t *lengths, int rank)
{
    PyObject *shape = PyTuple_New(rank);
    for (size_t axis = 0; shape && axis < (size_t)rank; axis++)
        tuple_put(&shape, axis, PyLong_FromUnsignedLongLong(lengths[axis]));
    return shape;
}

PyObject *pipeline_new(const struct layout *layout)
{
    PyObject *filters = PyTuple_New((Py_ssize_t)layout->n_filters);
    for (size_t i = 0; filters && i < layout->n_filters; i++) {
        const h5c_filter *filter = &layout->filters[i];
        tuple_put(&filters, i,
                  Py_BuildValue("Iy#", filter->id,
                                filter->n_parameters ? (const char *)filter->parameters : "",
                                (Py_ssize_t)(filter->n_parameters * sizeof(uint32_t))));
    }
    return filters;
}

static PyObject *member_new(const h5c_datatype *type, const h5c_member *member)
{
    PyObject *value = type->is_signed ? PyLong_FromLongLong(member->value)
                                      : PyLong_FromUnsignedLongLong((uint64_t)member->value);
    return Py_BuildValue("yNnN", member->name, datatype_new(member->type),
                         (Py_ssize_t)member->offset, value);
}

PyObject *datatype_new(const h5c_datatype *type)
{
    if (!type)
        return Py_NewRef(Py_None);
    PyObject *members = PyTuple_New((Py_ssize_t)type->n_members);
    for (size_t i = 0; members && i < type->n_members; i++)
        tuple_put(&members, i, member_new(type, &type->members[i]));
    if (!members)
        return NULL;
    return Py_BuildValue("iiniiiiiyNNN", type->type_class, type->number, (Py_ssize_t)type->size,
                         type->big_endian, type->has_pointers, type->is_utf8, type->is_region,
                         type->padding, type->tag, datatype_new(type->base),
                         shape_new(type->shape, type->rank), members);
}

static PyObject *reference_new(const h5c_reference *reference)
{
    size_t n = reference->count * (size_t)reference->rank;
    n *= reference->region == H5C_REGION_BLOCKS ? 2 : 1;
    return Py_BuildValue("yyyiy#", reference->path, reference->file, reference->attribute,
                         reference->region, n ? (const char *)reference->coordinates : "",
                         (Py_ssize_t)(n * sizeof(uint64_t)));
}

/* Copies the element first, since within a compound it need not be aligned. */
static PyObject *pointee_new(const h5c_datatype *type, const char *element)
{
    union {
        const char *text;
        const h5c_reference *reference;
        h5c_sequence sequence;
    } slot = {0};
    memcpy(&slot, element, MIN(type->size, sizeof slot));
    if (type->type_class == H5C_CLASS_STRING)
        return PyBytes_FromString(slot.text);
    if (type->type_class == H5C_CLASS_REFERENCE)
        return reference_new(slot.reference);
    return Py_BuildValue("nN", (Py_ssize_t)slot.sequence.length,
                         column_new(type->base, slot.sequence.items, slot.sequence.length));
}

static PyObject *member_column_new(const h5c_datatype *type, const h5c_member *member,
                                   const char *elements, size_t count)
{
    size_t size = member->type->size;
    PyObject *packed = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * size));
    if (!packed)
        return NULL;
    char *to = PyByteArray_AsString(packed);
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, elements + i * type->size + member->offset, size);
    PyObject *column =
        member->type->has_pointers ? column_new(member->type, to, count) : Py_NewRef(packed);
    Py_DECREF(packed);
    return column;
}

PyObject *column_new(const h5c_datatype *type, const char *elements, size_t count)
{
    if (!type->has_pointers)
        return PyByteArray_FromStringAndSize(elements, (Py_ssize_t)(count * type->size));
    if (type->type_class == H5C_CLASS_ARRAY)
        return column_new(type->base, elements, count * (type->size / type->base->size));
    bool is_compound = type->type_class == H5C_CLASS_COMPOUND;
    size_t length = is_compound ? type->n_members : count;
    PyObject *column = PyTuple_New((Py_ssize_t)length);
    for (size_t i = 0; column && i < length; i++)
        tuple_put(&column, i,
                  is_compound ? member_column_new(type, &type->members[i], elements, count)
                              : pointee_new(type, elements + i * type->size));
    return column;
}
