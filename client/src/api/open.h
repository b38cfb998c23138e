#pragma once

#include "client/src/file/pin.h"

/* Fails unless the pinned file is HDF5, and no SWMR writer has it open. */
int pin_check_is_hdf5(h5c_client *client, struct h5c_file *pin);
