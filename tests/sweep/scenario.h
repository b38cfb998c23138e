/* Every kind of call, on the files of scenario_files.py, with a check of what comes back. */
#pragma once

#include "h5cclient.h"

struct step {
    const char *name;
    /* Returns the library's status, and ends the process if a result is wrong. */
    int (*run)(h5c_client *client, const struct step *step);
    const char *file, *dataset, *attribute;
    unsigned flags;
    uint64_t count, stride;
    int expected; /* the status, when nothing goes wrong */
};

extern const struct step steps[];
extern const size_t n_steps;

#define REQUIRE(condition) ((condition) ? (void)0 : scenario_fail(__FILE__, __LINE__, #condition))
_Noreturn void scenario_fail(const char *file, int line, const char *condition);

/* Requires that a failure has a name and a message. Returns `status`. */
int checked(int status, const char *message);
