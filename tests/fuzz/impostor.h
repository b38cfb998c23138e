/*
 * Stands in for the daemon and for the file system, so that the whole library runs on answers that
 * a fuzzer made up. It works at the other end of a socket pair, whenever the library has sent.
 *
 * Whatever the folder, the files f, f0 and f1 exist and no others. Each has the object "a", and the
 * objects b, b0 and b1, which are alike. No name in an answer reaches the real file system.
 */
#pragma once

#include "proto/util/base.h"

/* The parts of an input. */
enum part {
    PART_CHOICES,      /* steer the program that reads */
    PART_LAYOUT,       /* of "a", and of any attribute */
    PART_OTHER_LAYOUT, /* of "b" */
    PART_ADDRESSES,    /* repeated to fill each page of chunk addresses */
    PART_VALUES,       /* for served reads and conversions */
    PART_ENTRIES,      /* a page of a listing */
    PART_WHOLE_CATALOG,
    PART_RAW_REPLY, /* if there is one, the body of the first reply after the greeting */
    N_PARTS
};

void impostor_start(const struct bytes *parts);
void impostor_stop(void);
