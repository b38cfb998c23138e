/* The input of the chunk table's fuzzer: a move and a number, and a byte for each system call. */
#pragma once

#include <sys/resource.h>

#include "proto/rpc/chunk_table.h"

/* The first moves are reads, one for each enum admission. */
enum move {
    MOVE_SWEEP = ADMIT_PATH + 1,
    MOVE_DROP,
    MOVE_LIMIT,
    MOVE_SCRIBBLE,
    N_MOVES
};

/* Any other byte lets up to seven moves run first. */
#define INTERRUPT_BY_KILL 0xff
