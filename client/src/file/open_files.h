/*
 * The files that the program has open: those that libhdf5 has opened, and those that a pin *holds*
 * in place of libhdf5. libhdf5 protects a file from the rest of the process only if it has opened
 * it itself. This table gives a held file the same protection:
 * - All holders of a file share one pin, and so one descriptor and one lock.
 * - libhdf5 may not open a held file for writing, and a file that it is writing cannot be held.
 * - The descriptor can be lent to libhdf5, and then lasts until both sides have closed it.
 */
#pragma once

#include "client/src/file/pin.h"
#include "h5chold.h"

/* Makes a new pin a holder. If the file is held already, closes `*pin` and gives the older pin. */
int open_files_hold(struct h5c_file **pin, bool *is_in_doubt);
/* Adds a holder to the pin of that name, if that pin is held or lent. */
int open_files_hold_named(const char *name, struct h5c_file **pin);
/* Adds a holder to a pin that is known to be held. The caller holds the library's lock. */
void open_files_hold_again_locked(struct h5c_file *pin);
/* With `spares_locks`, the program's fcntl locks on the file outlast the pin. */
void open_files_release(struct h5c_file *pin, bool spares_locks);
/* Whether a held file has this status's device and inode. */
bool open_files_is_held(const struct file_status *status);

/* Records a descriptor that libhdf5 has opened. False if libhdf5 must not keep it. */
bool open_files_note_open(int fd, const struct stamp *stamp, bool writes, bool is_presumed);
/* Records a descriptor that libhdf5 may have opened before it was watched. */
void open_files_presume_open(int fd);
/* Records that libhdf5 is being given a held pin's descriptor. False if memory ran out. */
bool open_files_note_loan(struct h5c_file *pin);
/* Replaces libhdf5's call of close. A lent descriptor stays open until its pin is closed. */
int open_files_close(int fd);

struct watched_open open_files_at(int fd);
/* Treats libhdf5's own descriptor as lent by `pin`. False if the file has changed, or has a pin. */
bool open_files_adopt(struct h5c_file *pin);
/* In place of libhdf5's flock. */
int open_files_flock(int fd, int operation);

enum flock_state {
    NOT_LOCKED,
    LOCKED_ALONE,
    LOCK_MAY_BE_SHARED, /* with the other side of a fork */
};

/* Is told of a held file's or libhdf5's descriptor just before that is closed for good. */
typedef void last_close_notice(int fd, enum flock_state lock);
void open_files_notice_last_closes(last_close_notice *function);
