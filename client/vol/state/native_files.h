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
    unsigned n_names_covered; /* how many more opens the walk from the root has probably covered */
    struct buffer names;      /* of objects to learn, each with its NUL */
    size_t n_names;
    bool was_helped; /* h5cached has done one of its reads */
    char path[];
};

/* Records a file just opened at the absolute `path`. NULL if it is known, or cannot be helped. */
struct native_file *native_file_note(void *file, const char *path);
/* NULL unless h5cached may help with the object's file. */
struct native_file *native_file_to_help(void *object, H5I_type_t type);
void native_files_forget(void);

/* A native dataset's new id of that kind, or H5I_INVALID_HID. */
hid_t native_dataset_id(void *dataset, H5VL_dataset_get_t what);
/* HADDR_UNDEF on failure. */
uint64_t native_address(void *object, H5I_type_t type);
/* The name by which the object's file was opened. False if that does not fit. */
bool native_file_name(void *object, H5I_type_t type, char name[PATH_MAX]);
/* False if the object has no path that fits. */
bool native_path_of(void *object, H5I_type_t type, char path[DETAILS_NAME_BYTES]);
/* Queues an opened object for the daemon to learn. native_file_learn_now sends the queue. */
void native_file_learn(struct native_file *file, void *object, H5I_type_t type);
void native_file_learn_now(struct native_file *file);
