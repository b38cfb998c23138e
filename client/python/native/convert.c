/* Has the library convert a column of numbers or fixed strings that it has read before. */
#include "client/python/native/core.h"
#include "client/src/reading.h"

struct conversion {
    h5c_datatype from, to;
    struct bytes elements;
    char *out;
};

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

/* The file only leads to a worker, for the values that libhdf5 must decide. */
static int convert_at(const struct place *place, void *context)
{
    const struct conversion *conversion = context;
    bool served;
    struct arena arena = {0};
    struct reading reading = {
        .type = &conversion->to, .out = conversion->out, .arena = &arena, .served = &served};
    reading_aim(&reading, place);
    int rc = convert_elements(&reading, &conversion->from, conversion->elements,
                              conversion->elements.size / conversion->from.size);
    arena_free(&arena);
    return rc;
}

static int convert(h5c_client *client, const char *path, struct conversion *conversion)
{
    PUBLIC_CALL;
    struct lookup lookup = {.name = "/", .work = convert_at, .context = conversion};
    return conclude(with_place_at(client, path, &lookup), path, NULL);
}

PyObject *core_convert(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *path;
    Py_buffer in, out;
    struct conversion conversion;
    if (!PyArg_ParseTuple(arguments, "yO&y*O&w*", &path, take_type, &conversion.from, &in,
                          take_type, &conversion.to, &out))
        return NULL;
    conversion.elements = (struct bytes){in.buf, (size_t)in.len};
    conversion.out = out.buf;
    size_t count = (size_t)in.len / conversion.from.size;
    struct visit visit;
    if (count != (size_t)out.len / conversion.to.size) {
        PyErr_BadArgument();
    } else if (count > 0 && visit_begin(&visit)) {
        int rc = convert(visit.client, path, &conversion);
        visit_end(&visit);
        if (rc)
            error_raise(rc, h5c_last_error());
    }
    PyBuffer_Release(&in);
    PyBuffer_Release(&out);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
