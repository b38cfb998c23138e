#include "client/ctl/admin/daemon_lists.h"

#include <fcntl.h>
#include <pwd.h>

#include "client/ctl/format/json_value.h"
#include "h5ctools.h"

struct file_paging {
    known_files *files;
    uint64_t after;
};

static double read_seconds(struct cursor *row)
{
    return (double)decode_uint(row, UINT64_MAX) / SECOND;
}

static void take_files(struct cursor *values, void *context)
{
    struct file_paging *paging = context;
    known_files *files = paging->files;
    struct cursor rows = decode_array(values);
    require_memory(vector_reserve(files, rows.left + 1));
    while (rows.left > 0 && cursor_ok(&rows)) {
        struct cursor row = decode_array(&rows);
        struct known_file *file = &files->items[files->count++];
        file->uid = (uid_t)decode_uint(&row, UINT32_MAX);
        file->id.device = decode_uint(&row, UINT64_MAX);
        file->id.inode = decode_uint(&row, UINT64_MAX);
        struct bytes path = decode_bytes(&row);
        file->path = allocated(strndup(path.size ? path.data : "", path.size));
        file->n_workers = decode_uint(&row, INT64_MAX);
        file->memory = decode_uint(&row, INT64_MAX);
        file->hits = decode_uint(&row, UINT64_MAX);
        file->age = read_seconds(&row);
        file->idle = read_seconds(&row);
    }
    paging->after = decode_uint(values, UINT64_MAX);
}

int known_files_fetch(h5c_client *client, enum file_scope scope, known_files *files)
{
    *files = (known_files){0};
    struct file_paging paging = {.files = files};
    int rc;
    do {
        struct buffer argument = {0};
        encode_uints(&argument, (uint64_t[]){scope, paging.after}, 2);
        require_memory(!argument.failed);
        rc = tools_control(client, OP_FILES, buffer_bytes(&argument), take_files, &paging);
        buffer_deinit(&argument);
    } while (rc == H5C_OK && paging.after);
    return rc;
}

void known_files_deinit(known_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}

static struct known_client *find_or_add(known_clients *clients, pid_t pid, uid_t uid)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->items[i].pid == pid && clients->items[i].uid == uid)
            return &clients->items[i];
    clients->items[clients->count] = (struct known_client){.pid = pid, .uid = uid};
    return &clients->items[clients->count++];
}

static void take_clients(struct cursor *values, void *context)
{
    known_clients *clients = context;
    struct cursor rows = decode_array(values);
    require_memory(vector_reserve(clients, rows.left + 1));
    for (pid_t self = getpid(); rows.left > 0 && cursor_ok(&rows);) {
        struct cursor row = decode_array(&rows);
        pid_t pid = (pid_t)decode_uint(&row, INT32_MAX);
        if (pid == self)
            continue;
        struct known_client *client =
            find_or_add(clients, pid, (uid_t)decode_uint(&row, UINT32_MAX));
        client->n_connections++;
        client->reads += decode_uint(&row, UINT64_MAX);
        client->bytes += decode_uint(&row, UINT64_MAX);
        client->failed_reads += decode_uint(&row, UINT64_MAX);
        double age = read_seconds(&row);
        client->age = MAX(client->age, age);
    }
}

int known_clients_fetch(h5c_client *client, known_clients *clients)
{
    *clients = (known_clients){0};
    return tools_control(client, OP_CLIENTS, (struct bytes){0}, take_clients, clients);
}

static void put_user(json_t *object, uid_t uid)
{
    static json_t *names; /* cached, as a lookup may go over the network */
    if (!names)
        names = allocated(json_object());
    char number[16];
    snprintf(number, sizeof number, "%u", uid);
    if (!json_object_get(names, number)) {
        const struct passwd *account = getpwuid(uid);
        json_put(names, number, json_from_text(account ? account->pw_name : number));
    }
    json_put(object, "uid", json_integer(uid));
    json_put(object, "user", json_incref(json_object_get(names, number)));
}

json_t *json_from_known_file(const struct known_file *file)
{
    json_t *object = allocated(json_object());
    json_put_name(object, "path", "path_bytes", file->path);
    put_user(object, file->uid);
    json_put(object, "device", json_from_unsigned(file->id.device));
    json_put(object, "inode", json_from_unsigned(file->id.inode));
    json_put(object, "workers", json_from_unsigned(file->n_workers));
    json_put(object, "memory_bytes", json_from_unsigned(file->memory));
    json_put(object, "hits", json_from_unsigned(file->hits));
    json_put(object, "age_seconds", json_real(file->age));
    json_put(object, "idle_seconds", json_real(file->idle));
    return object;
}

static json_t *command_of(pid_t pid)
{
    char path[32], name[64];
    snprintf(path, sizeof path, "/proc/%d/comm", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, name, sizeof name);
    fd_close(&fd);
    if (size <= 0)
        return json_null();
    name[size - 1] = '\0';
    return json_from_text(name);
}

json_t *json_from_known_client(const struct known_client *client)
{
    json_t *object = allocated(json_object());
    json_put(object, "pid", json_integer(client->pid));
    put_user(object, client->uid);
    json_put(object, "command", command_of(client->pid));
    return object;
}
