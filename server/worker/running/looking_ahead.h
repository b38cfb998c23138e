/*
 * After a lone question, the worker describes more of the same file, while it has nothing else to
 * do and its user has the credit. The answers go to the daemon, and to the next line that asks.
 */
#pragma once

#include "server/worker/files/hdf5_file.h"

/* Call after answering an ask about a kept file. True if the file should wait for looking ahead. */
bool looking_ahead_is_due(struct hdf5_file *file, const struct ask *ask);
/*
 * Takes one step in a waiting file, or returns false if there is none. The step ends once
 * `is_work_waiting`, which may overlook asks about the file that it is given: the step will
 * probably answer those.
 */
bool looking_ahead_step(bool (*is_work_waiting)(const struct stamp *unless_about),
                        bool keeps_guesses);
