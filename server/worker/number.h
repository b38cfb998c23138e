/* Between libhdf5's datatypes and the standard number types. */
#ifndef WORKER_NUMBER_H
#define WORKER_NUMBER_H

#include "proto/datatype.h"
#include "server/worker/compat.h"

bool numbers_init(void);
/* libhdf5's form of a number type. It is not to be closed. */
hid_t number_id(const h5c_datatype *type);
/* Finds the smallest standard type that holds the values of `stored`. */
int number_nearest(hid_t stored, const h5c_datatype **nearest);

#endif
