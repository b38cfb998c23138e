/*
 * Decides which answers may be written to disk. Only known kinds pass, so a new kind of question,
 * storage or failure stays out until it is added here.
 */
#pragma once

#include "proto/rpc/message.h"

enum disclosure {
    DISCLOSES_PLACES,   /* shapes, types and addresses, or that a name leads nowhere */
    DISCLOSES_CONTENTS, /* link names, attributes or values: only for a folder the user named */
    NOT_FOR_DISK,       /* unknown, or another libhdf5 might answer otherwise */
};

enum disclosure privacy_classify(struct parser *parser, struct bytes question,
                                 const struct answer *answer);
