/*
 * The native files that h5cached may help with: those that the sec2 driver has open for reading.
 * Each is kept under its descriptor, until that is reused or libhdf5 ends.
 */
#pragma once

#include "client/vol/hdf5/internals.h"
#include "client/vol/state/service.h"

struct native_file {
    int fd;
    struct watched_open open;
    unsigned n_names_covered; /* how many more are likely to have been learnt with the root */
    struct buffer names;      /* of objects to learn, each with its NUL */
    size_t n_names;
    char path[];
};

/* For a file that has just been opened, by that absolute path. NULL unless it is new and helped. */
struct native_file *native_file_note(void *file, const char *path);
/* NULL unless h5cached may help with the object's file. */
struct native_file *native_file_to_help(void *object, H5I_type_t type);
void native_files_forget(void);

/* False if the object has no path that fits. */
bool native_path_of(void *object, H5I_type_t type, char path[DETAILS_NAME_BYTES]);
/* Has the daemon learn an object that the program has opened, in time and along with others. */
void native_file_learn(struct native_file *file, void *object, H5I_type_t type);
void native_file_learn_now(struct native_file *file);
