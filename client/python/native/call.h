/* The arguments of _core.read, as a request. */
#ifndef PYTHON_CALL_H
#define PYTHON_CALL_H

#include "client/python/native/core.h"

/* What a request needs beyond its arguments, which must outlive it. */
struct call {
    h5c_subscript *subscripts;
    const char **fields;
    Py_buffer out;
    PyObject *refusal; /* in a batch: the exception that its arguments gave */
    bool keeps_axes;   /* the key is `...`, for which h5py gives a scalar as an array */
};

/* 1 if it is ready, 0 if the key is not basic, or -1 with an exception. Always call call_deinit. */
int call_init(struct call *call, h5c_request *request, PyObject *const *arguments, size_t n);
void call_deinit(struct call *call, h5c_request *request);

#endif
