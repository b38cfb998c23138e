/*
 * One user's folder of the store, which daemons on many hosts use at once with no locks. A file
 * appears whole, by a rename, under a random name, and never changes. Anybody may delete any file
 * at any time, which only loses what a worker can find out again.
 *
 * Only a folder and files that are this account's alone are used. Every call can wait on a file
 * system, so only the store's thread makes them. Errors are errno values.
 */
#pragma once

#include "server/store/store_format.h"

#define STORE_ID_DIGITS 32

struct store_file {
    char name[STORE_ID_DIGITS + 8];
    uint64_t size;
    int64_t written_at;
};

typedef VECTOR(struct store_file) store_files;

struct store_folder {
    int fd;
    uint64_t most_bytes;
    bool is_named;     /* by the user */
    store_files files; /* as last listed, the newest first */
};

/* EPERM if it is not ours alone. Call store_folder_close whatever the result. */
int store_folder_open(struct store_folder *folder, const char *root, uid_t uid, bool may_create);
void store_folder_close(struct store_folder *folder);

/* Lists the files of our version, and removes temporary ones that their writers have abandoned. */
int store_folder_list(struct store_folder *folder);
/* Appends the file's records to `run`. A damaged file is removed, and is EBADMSG. */
int store_folder_read(const struct store_folder *folder, const struct store_file *file,
                      struct buffer *run);
/* Writes the records into new files, and adds those to `written` unless that is NULL. */
int store_folder_write(const struct store_folder *folder, struct bytes run, store_files *written);
/* Lists it, and keeps it within its size and its number of files. */
int store_folder_tidy(struct store_folder *folder);
/* Removes the files of every version. */
int store_folder_clear(const struct store_folder *folder);
