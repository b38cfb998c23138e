/*
 * All code that depends on what libhdf5 does not promise: its private functions, its structs, the
 * names of its properties, and the order of its calls to a connector. It holds for the tested
 * series only.
 */
#pragma once

#include "client/vol/hdf5/calls.h"

/* Puts back the folders that HDF5_PLUGIN_PATH has replaced. It works for any release. */
void restore_usual_plugin_folders(void *library, const void *address);

/* Call this after calls_bind. False unless the series is tested, and its internals are as known. */
bool internals_bind(void *library);
/* Forgets our ids after libhdf5 has shut down, since it may start again. */
void internals_forget(void);

/* Keeps the program from seeing or counting an id. libhdf5 closes it as it ends. */
hid_t id_hide(hid_t id);
/* Adds a reference to a hidden id, which id_close_hidden drops. */
void id_share_hidden(hid_t id);
void id_close_hidden(hid_t id);
/* Closes an id that is not hidden, if it is valid, and leaves the error stack alone. */
void id_close(hid_t id);
/* As H5Iget_type and H5Tequal, without the cost of entering libhdf5 anew. */
bool id_is(hid_t id, H5I_type_t type);
bool types_are_equal(hid_t first, hid_t second);
/* Makes a type read-only, as a dataset's is. Returns `type`, even an invalid one. */
hid_t type_seal(hid_t type);

struct file_settings {
    bool locks, ignores_missing_locks;
    H5F_close_degree_t degree;
    hid_t access; /* a hidden copy of the list, valid until another list is inspected */
};

/* A property list is plain if reads give the same results with it as with the default list. */
bool file_access_is_plain(hid_t access, struct file_settings *settings);
bool link_access_is_plain(hid_t access);
bool dataset_access_is_plain(hid_t access); /* it names no folder for other files */
bool transfer_is_plain(hid_t transfer);

struct chunk_cache_settings {
    size_t n_slots, bytes;
    double preemption;
};

struct chunk_cache_settings chunk_cache_of(hid_t dataset_access, hid_t file_access);
void set_superblock_version(hid_t file_creation, unsigned version);
/* Raises the list's lowest format to the file's, as some releases do even for reading. */
void raise_lowest_format(hid_t file_access, unsigned superblock_version);

/* A `fileno` that no other file has or will have; 0 after a failure. */
unsigned long file_number_take(void);

/*
 * libhdf5 takes what get_object returns for its own structs, also as it looks through all ids for
 * another file's. So a cached object shows one of these, which belong to a hidden file in memory.
 */
bool placeholders_make(void);
void *placeholder(H5I_type_t type);

/* Each named type needs one of its own, since libhdf5 copies it into any file that uses it. */
struct type_placeholder {
    hid_t id;
    void *object; /* NULL after a failure */
};

struct type_placeholder type_placeholder_make(hid_t type);
/* Takes zeros, and one that has failed. */
void type_placeholder_free(struct type_placeholder placeholder);

/* A native object's file, which need have no id; or NULL. */
void *native_file_of(void *object, H5I_type_t type);
/* The descriptor of a native object's file, or -1 unless the file has the sec2 driver. */
int native_descriptor(void *object, H5I_type_t type);
/* Whether a sec2 file has them. False with a user block, which releases count in different ways. */
bool native_has_bytes(void *dataset, uint64_t address, uint64_t size);

/*
 * Opens a file natively from within another callback, and gives it the `fileno` that the program
 * already knows. Returns the native file, which has no id, or NULL.
 */
void *native_open_late(const char *name, hid_t access, unsigned long number);
/* True during native_open_late, when the connector must pass the open on and ignore the close. */
bool native_is_opening_late(void);

/* Tokens are as the native connector's: libhdf5's older calls turn them into addresses. */
H5O_token_t token_of(uint64_t address);
uint64_t address_of(const H5O_token_t *token);
