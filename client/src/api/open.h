#pragma once

#include "client/src/file/pin.h"

/* Fails unless it has a root group, and one version. */
int pin_check_is_hdf5(h5c_client *client, struct h5c_file *pin);
