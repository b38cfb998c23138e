/*
 * One user's folder of the store, which daemons on many hosts use at once with no locks. A file
 * appears whole, by a rename, under a random name, and never changes. Anybody may delete any file
 * at any time, which only loses what a worker can find out again.
 *
 * Only a folder and files that are this account's alone are used. Every call can wait on a file
 * system, so only the store's thread makes them. Errors are errno values.
 */
#pragma once

#include <limits.h>

#include "server/store/store_format.h"

#define STORE_ID_DIGITS 32

struct store_file {
    char name[STORE_ID_DIGITS + 8];
    uint64_t size;
    int64_t written_at;
    uint64_t n_hits;  /* searches that found something in it */
    bool lacks_index; /* a search failed, so only a load can tell what it holds */
    bool is_late;     /* it came after the first listing, so it may be a merger of loaded files */
    bool is_loaded;   /* into tables, so it need not be searched */
    bool has_failed;  /* to load, so the next listing takes these marks off */
};

typedef VECTOR(struct store_file) store_files;
typedef VECTOR(struct record_key) record_keys;

struct store_folder {
    char root[PATH_MAX]; /* empty: the store is off */
    uid_t uid;
    int fd;
    uint64_t most_bytes;
    bool is_named;     /* by the user, so it keeps names and values too */
    store_files files; /* as last listed, the newest first */
};

/* EPERM if the folder is not ours alone. The caller closes `fd`, whatever the result. */
int store_folder_open(struct store_folder *folder, bool may_create);
/* Renews `files`, keeping their marks, and removes abandoned temporary files. */
int store_folder_list(struct store_folder *folder);
/* Appends the file's records to `batch`. A damaged file is removed, and is EBADMSG. */
int store_folder_read(const struct store_folder *folder, const struct store_file *file,
                      struct buffer *batch);
/* Appends the records of the keys that the file has, and takes those keys off the list. */
void store_folder_search(const struct store_folder *folder, struct store_file *file,
                         record_keys *keys, struct buffer *batch);
/* Tries to replace a file, whose records are `batch`, with one that has an index. */
void store_folder_add_index(const struct store_folder *folder, const struct store_file *file,
                            struct bytes batch);
/* Writes the records into new files, which the next listing marks with `is_loaded`. */
int store_folder_write(struct store_folder *folder, struct bytes batch, bool is_loaded);
/* Lists the folder, and keeps it within its size and its number of files. */
int store_folder_tidy(struct store_folder *folder, uint64_t *dropped_bytes);
/* Removes the files of every version. */
int store_folder_clear(const struct store_folder *folder);
