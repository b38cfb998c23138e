#pragma once

#include "client/vol/hdf5/calls.h"
#include "proto/wire/plugin_path.h"

/* From the range that is set aside for unregistered connectors. */
#define CONNECTOR_VALUE 461

/* The connector's class, for the libhdf5 that calls_bind has bound. */
const H5VL_class_t *connector_class(void);
