#pragma once

#include "client/src/base/arena.h"
#include "h5cclient.h"

/* The result type of a request for elements stored as `stored`: static, or in the arena. */
int result_type_choose(const h5c_request *request, const h5c_datatype *stored, struct arena *arena,
                       const h5c_datatype **result);
