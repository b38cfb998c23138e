/*
 * The files that the program has open: those that libhdf5 has opened, and those that are *held* by
 * a pin in libhdf5's stead. libhdf5 protects a file from the rest of the process only if it has
 * opened it itself. This table gives a held file the same standing:
 * - All holders of a file share one pin, and so one descriptor and one lock.
 * - libhdf5 may not open a held file for writing, and a file that it is writing cannot be held.
 * - The descriptor can be lent to libhdf5, and then lasts until both sides have done with it.
 */
#pragma once

#include "client/src/file/pin.h"

/*
 * Makes a new pin a holder, or closes it and gives the one that holds the file already.
 * `is_in_doubt` says that libhdf5 has the file open too, or that it is held by another path.
 */
int open_files_hold(struct h5c_file **pin, bool *is_in_doubt);
/* Adds a holder to the pin of that name, if it is held or lent. */
int open_files_hold_named(const char *name, struct h5c_file **pin);
/* The same for one that is known to be. The caller holds the library's lock. */
void open_files_hold_again_locked(struct h5c_file *pin);
void open_files_release(struct h5c_file *pin);
/* For a holder whose open the program has not seen, and which must leave its fcntl locks alone. */
void open_files_give_up(struct h5c_file *pin);
/* Whether it has one holder, and libhdf5 does not have it open. */
bool open_files_is_alone(const struct h5c_file *pin);
/* Whether a held file has this status's device and inode. */
bool open_files_is_held(const struct file_status *status);

/* libhdf5 has opened a descriptor. False if it must not keep it. */
bool open_files_note_open(int fd, const struct stamp *stamp, bool writes);
/* It may have opened this one before it was watched. */
void open_files_presume_open(int fd);
/* It is being given a held pin's descriptor. False if memory ran out. */
bool open_files_note_loan(struct h5c_file *pin);
/* Stands for its call of close. A pin's descriptor stays open until the pin's time comes. */
int open_files_close(int fd);

/* What libhdf5 has under a descriptor. */
struct libhdf5_open {
    uint64_t serial;      /* no other open has it; 0 if there is none */
    struct stamp stamp;   /* as it was opened */
    struct h5c_file *pin; /* if the descriptor is that one's */
};

struct libhdf5_open open_files_at(int fd);
/* Lets a pin own the descriptor that libhdf5 has opened, as if it had lent it. */
bool open_files_adopt(struct h5c_file *pin);
