/* h5cclient._core: the compiled part of the Python package. _core.pyi describes its functions. */
#pragma once

#include <patchlevel.h>
#include <pyconfig.h>

/*
 * One binary serves 3.10 and later. Buffers joined the limited API in 3.11, exactly as 3.10 has
 * them, and nothing else of 3.11 may be used.
 */
#if PY_VERSION_HEX >= 0x030B0000 && !defined(Py_GIL_DISABLED)
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>

#include "h5cclient.h"
#include "proto/util/base.h"

/* What the Python side has handed to configure(). */
extern struct helpers {
    PyObject *ndarray, *number_dtypes, *make_error, *make_value, *make_column;
} helpers;

/* The exception for a status, as a new reference. */
PyObject *error_new(int status, const char *message);
/* Raises that exception, unless a signal handler has raised one already. Returns NULL. */
PyObject *error_raise(int status, const char *message);
/* The text of a bytes object with no NUL in it, or NULL with an exception. */
const char *text_of(PyObject *bytes);
/* Takes over `item`. Clears `*tuple` if `item` is NULL. */
void tuple_put(PyObject **tuple, size_t index, PyObject *item);
PyObject *shape_new(const uint64_t *lengths, int rank);
struct layout;
/* A tuple of each filter's number and parameters. */
PyObject *pipeline_new(const struct layout *layout);

/* One stretch of work in the library, during which other threads may run Python. */
struct nogil {
    struct shared_client *shared;
    h5c_client *client;
    PyThreadState *thread;
    struct nogil *outer; /* a signal handler may read too */
    bool is_for_held_file;
};

/*
 * Releases the GIL, and connects if need be. False, with an exception and the GIL, if it fails.
 * `file` is the path or the held file's name that the work is about, or NULL for several paths.
 */
bool nogil_begin(struct nogil *nogil, const char *file);
/* As nogil_begin: the first for a file that is about to be held, the second with a given client. */
bool nogil_begin_holding(struct nogil *nogil);
void nogil_begin_with(struct nogil *nogil, struct shared_client *shared);
/* Whether this thread has interrupted a call to the library, as a signal handler does. */
bool nogil_is_interrupted(void);
/* Takes the GIL back. False with an exception if the work's `status` is a failure, or one is set.
 */
bool nogil_end(struct nogil *nogil, int status);
/* Takes the GIL back and raises nothing. The caller drops the client's reference under the GIL. */
struct shared_client *nogil_end_keeping_client(struct nogil *nogil, int status);
void shared_client_unref(struct shared_client *shared);

bool block_type_init(void);
/* A buffer over `data` that takes over `view`, or else `data` from malloc, even if it fails. */
PyObject *block_new(void *data, size_t size, h5c_view *view);
PyObject *core_is_current(PyObject *module, PyObject *block);

bool handle_type_add(PyObject *module);
PyObject *core_count_open(PyObject *module, PyObject *const *arguments, Py_ssize_t n_arguments);
PyObject *core_watch(PyObject *module, PyObject *extension);
PyObject *core_open_handles(PyObject *module, PyObject *arguments);

/* A tree of tuples, or None for NULL. */
PyObject *datatype_new(const h5c_datatype *type);
/* A copy of elements that holds no pointers: see _elements.py. */
PyObject *column_new(const h5c_datatype *type, const char *elements, size_t count);

PyObject *core_is_basic(PyObject *module, PyObject *key);
PyObject *core_read(PyObject *module, PyObject *const *arguments, Py_ssize_t n_arguments);
PyObject *core_read_many(PyObject *module, PyObject *calls);
PyObject *core_convert(PyObject *module, PyObject *arguments);
PyObject *core_map(PyObject *module, PyObject *arguments);

PyObject *core_locate(PyObject *module, PyObject *const *arguments, Py_ssize_t n_arguments);
PyObject *core_describe(PyObject *module, PyObject *arguments);
PyObject *core_describe_storage(PyObject *module, PyObject *arguments);
PyObject *core_user_block_size(PyObject *module, PyObject *file);
PyObject *core_find_path(PyObject *module, PyObject *arguments);
PyObject *core_prefetch(PyObject *module, PyObject *arguments);
PyObject *core_preload(PyObject *module, PyObject *arguments);
PyObject *core_entries(PyObject *module, PyObject *arguments);
PyObject *core_read_tree(PyObject *module, PyObject *path);
PyObject *core_traverse(PyObject *module, PyObject *arguments);
PyObject *core_traversal_next(PyObject *module, PyObject *capsule);
