#ifndef WORKER_PLUGINS_H
#define WORKER_PLUGINS_H

/* Registers every filter that libhdf5 could find as a plugin, and has it look for no more. */
void plugins_load_all(void);

#endif
