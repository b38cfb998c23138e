/* Processes and memory for the benchmark. Everything here exits on failure. */
#pragma once

#include "tests/bench/job.h"

/* libhdf5 has printed the cause by then. */
hid_t must_hdf5(hid_t result);
void must_h5c(int status);
hid_t hdf5_type(h5c_type type);

char *must_format(const char *format, ...) PRINTF_LIKE(1);
void *must_allocate(size_t count, size_t size);
/* Zeros, shared with the children that follow. They last until the program ends. */
void *must_share(size_t size);

/* A fork whose child does not outlive its parent. */
pid_t child_start(void);
/* -1 stands for any child. The first says what went wrong, but does not exit. */
bool child_succeeds(pid_t pid);
void child_await(pid_t pid);

/* The path of a program that lies beside this one. */
char *sibling_program(const char *name);
/* The most memory that a process has had resident, in bytes. */
uint64_t peak_memory(pid_t pid);
