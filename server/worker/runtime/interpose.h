#pragma once

/* Marks a function that takes the place of one that libhdf5 would call. */
#define INTERPOSED __attribute__((visibility("default"), weak, used))
