/*
 * Which answers may be written to disk. It lets through only what it knows, so a new kind of
 * question, storage or failure stays out until it is added here.
 */
#pragma once

#include "proto/rpc/message.h"

enum disclosure {
    DISCLOSES_PLACES,   /* shapes, types and addresses, or that a name leads nowhere */
    DISCLOSES_CONTENTS, /* link names, attributes or values too: only for a store that was named */
    NOT_FOR_DISK,       /* unknown, or another libhdf5 might answer otherwise */
};

enum disclosure privacy_classify(struct parser *parser, struct bytes question,
                                 const struct answer *answer);
