/* The table of functions and the constants of h5cclient._core. */
#include "client/python/native/core.h"
#include "h5creport.h"
#include "h5ctools.h"

static PyObject *core_configure(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *package_path;
    if (!PyArg_ParseTuple(arguments, "OO!OOOy", &helpers.ndarray, &PyTuple_Type,
                          &helpers.number_dtypes, &helpers.make_error, &helpers.make_value,
                          &helpers.make_column, &package_path))
        return NULL;
    tools_set_package_path(package_path);
    Py_INCREF(arguments); /* for ever */
    return Py_NewRef(Py_None);
}

static PyObject *core_print_summary(PyObject *Py_UNUSED(module), PyObject *if_unused)
{
    const char *text = PyBytes_AsString(if_unused);
    if (text)
        tools_print_summary(stderr, text);
    return text ? Py_NewRef(Py_None) : NULL;
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef functions[] = {
    {"configure", core_configure, METH_VARARGS, NULL},
    {"convert", core_convert, METH_VARARGS, NULL},
    {"count_open", FAST(core_count_open), NULL},
    {"describe", core_describe, METH_VARARGS, NULL},
    {"describe_storage", core_describe_storage, METH_VARARGS, NULL},
    {"entries", core_entries, METH_VARARGS, NULL},
    {"find_path", core_find_path, METH_VARARGS, NULL},
    {"is_basic", core_is_basic, METH_O, NULL},
    {"is_current", core_is_current, METH_O, NULL},
    {"locate", FAST(core_locate), NULL},
    {"map", core_map, METH_VARARGS, NULL},
    {"open_handles", core_open_handles, METH_VARARGS, NULL},
    {"prefetch", core_prefetch, METH_VARARGS, NULL},
    {"preload", core_preload, METH_VARARGS, NULL},
    {"print_summary", core_print_summary, METH_O, NULL},
    {"read", FAST(core_read), NULL},
    {"read_many", core_read_many, METH_O, NULL},
    {"read_tree", core_read_tree, METH_O, NULL},
    {"user_block_size", core_user_block_size, METH_O, NULL},
    {"traverse", core_traverse, METH_VARARGS, NULL},
    {"traversal_next", core_traversal_next, METH_O, NULL},
    {"watch", core_watch, METH_O, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "h5cclient._core",
                                        .m_size = -1, .m_methods = functions};

#define CONSTANT(name) {&#name[sizeof "H5C_" - 1], name},
#define STATUS(name, value, meaning) CONSTANT(name)
#define REASON(what, cause, counter, index, phrase) {#counter, counter},

static const struct {
    const char *name;
    long value;
} constants[] = {FIGURES(NO_ROW, NO_ROW, REASON) H5C_STATUSES(STATUS)
                     CONSTANT(H5C_FILL_MISSING){"FILL_ABSENT", TOOLS_FILL_ABSENT},
                 {"FILL_STRINGS", TOOLS_FILL_STRINGS}};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    PyObject *module = block_type_init() ? PyModule_Create(&definition) : NULL;
    if (module && (!handle_type_add(module) ||
                   PyModule_AddStringConstant(module, "VERSION", H5C_VERSION_STRING)))
        Py_CLEAR(module);
    for (size_t i = 0; module && i < LENGTH(constants); i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value))
            Py_CLEAR(module);
    return module;
}
