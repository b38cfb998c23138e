/* Describes data that lies in other files, without looking at those. */
#ifndef WORKER_ELSEWHERE_H
#define WORKER_ELSEWHERE_H

#include "proto/model/layout.h"
#include "server/worker/dataset.h"

/* What these add to the layout lives in `zone`. */
int describe_external(const struct dataset *dataset, msgpack_zone *zone, struct layout *layout);
int describe_virtual(const struct dataset *dataset, msgpack_zone *zone, struct layout *layout);

#endif
