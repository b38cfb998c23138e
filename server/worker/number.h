/* Between libhdf5's datatypes and the standard number types. */
#ifndef WORKER_NUMBER_H
#define WORKER_NUMBER_H

#include "proto/model/datatype.h"
#include "server/worker/compat.h"

bool numbers_init(void);
/* libhdf5's form of a number type. It is not to be closed. */
hid_t number_id(const h5c_datatype *type);
/* The smallest standard type that holds the values of an integer or float, or else the largest. */
const h5c_datatype *number_nearest(hid_t stored);

/* Converts the `n` numbers that fill `numbers`. libhdf5 decides what becomes of a misfit. */
int numbers_convert(hid_t from, const h5c_datatype *to, size_t n, struct buffer *numbers);
/* Converts in place, with room for either type. An integer that does not fit is an error. */
int numbers_standardize(hid_t from, const h5c_datatype *to, size_t n, void *numbers);

#endif
