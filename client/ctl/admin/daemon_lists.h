/* The daemon's lists of files and clients, as far as the caller may see them. */
#pragma once

#include <jansson.h>

#include "client/ctl/base/diagnostics.h"
#include "proto/rpc/message.h"

struct file_id {
    uint64_t device, inode;
};

struct known_file {
    uid_t uid;
    struct file_id id;
    char *path; /* as it was when the daemon first saw the file */
    uint64_t n_workers, memory, hits;
    double age, idle; /* seconds */
};

typedef VECTOR(struct known_file) known_files;

/* All the connections of one process. */
struct known_client {
    pid_t pid; /* 0 if the daemon cannot see the process */
    uid_t uid;
    uint64_t n_connections, reads, bytes, failed_reads;
    double age;
};

typedef VECTOR(struct known_client) known_clients;

/* Both return the library's status; free the list either way. Clients exclude this process. */
int known_files_fetch(h5c_client *client, enum file_scope scope, known_files *files);
int known_clients_fetch(h5c_client *client, known_clients *clients);
void known_files_deinit(known_files *files);

json_t *json_from_known_file(const struct known_file *file);
/* An object with the client's `pid`, `uid`, `user` and `command`. */
json_t *json_from_known_client(const struct known_client *client);
