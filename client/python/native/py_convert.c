/* Has the library convert a column of numbers or fixed strings that it has read before. */
#include "client/python/native/core.h"
#include "h5ctools.h"
#include "proto/model/datatype.h"

static int take_type(PyObject *description, void *result)
{
    int number, big_endian, padding;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(description, "inpi", &number, &size, &big_endian, &padding))
        return false;
    h5c_datatype *type = result;
    if (is_number_type(number))
        *type = *datatype_number(number, big_endian);
    else
        *type = (h5c_datatype){
            .type_class = H5C_CLASS_FIXED_STRING, .size = (size_t)size, .padding = padding};
    return size > 0 || PyErr_BadArgument();
}

PyObject *core_convert(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    Py_buffer in, out;
    h5c_datatype from, to;
    if (!PyArg_ParseTuple(arguments, "yO&y*O&w*", &path, take_type, &from, &in, take_type, &to,
                          &out))
        return NULL;
    size_t count = (size_t)in.len / from.size;
    struct nogil nogil;
    if (count != (size_t)out.len / to.size)
        PyErr_BadArgument();
    else if (count > 0 && nogil_begin(&nogil, path))
        nogil_end(&nogil, tools_convert(nogil.client, path, &from,
                                        (struct bytes){in.buf, (size_t)in.len}, &to, out.buf));
    PyBuffer_Release(&in);
    PyBuffer_Release(&out);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
