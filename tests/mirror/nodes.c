#include "tests/mirror/nodes.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/util/table.h"

struct identity {
    uint64_t device, inode;
};

struct node {
    struct identity identity;
    fuse_ino_t id;
    int fd;
    uint64_t lookups;
    struct timespec ctime;
    off_t size;
    struct table_entry of_identity, of_id;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table by_identity, by_id;
static fuse_ino_t next_id = FUSE_ROOT_ID;

static struct node *find(fuse_ino_t id)
{
    struct table_entry *entry = table_find(&by_id, &id, sizeof id);
    if (!entry)
        abort(); /* the kernel names only what it has looked up */
    return CONTAINER_OF(entry, struct node, of_id);
}

fuse_ino_t node_remember(int fd, const struct stat *status)
{
    struct identity identity = {status->st_dev, status->st_ino};
    pthread_mutex_lock(&lock);
    struct table_entry *entry = table_find(&by_identity, &identity, sizeof identity);
    struct node *node = entry ? CONTAINER_OF(entry, struct node, of_identity) : NULL;
    if (!node && (node = malloc(sizeof *node))) {
        *node = (struct node){.identity = identity,
                              .id = next_id++,
                              .fd = fd,
                              .ctime = status->st_ctim,
                              .size = status->st_size};
        if (!table_add(&by_identity, &node->of_identity, &node->identity, sizeof identity) ||
            !table_add(&by_id, &node->of_id, &node->id, sizeof node->id))
            abort();
    } else {
        close(fd);
    }
    if (node)
        node->lookups++;
    fuse_ino_t id = node ? node->id : 0; /* NOLINT(*.Malloc): the tables hold the node */
    pthread_mutex_unlock(&lock);
    return id;
}

void node_forget(fuse_ino_t id, uint64_t lookups)
{
    pthread_mutex_lock(&lock);
    struct node *node = find(id);
    node->lookups -= lookups;
    if (!node->lookups) {
        table_remove(&by_identity, &node->of_identity);
        table_remove(&by_id, &node->of_id);
        close(node->fd);
        free(node);
    }
    pthread_mutex_unlock(&lock);
}

int node_descriptor(fuse_ino_t id)
{
    pthread_mutex_lock(&lock);
    int fd = find(id)->fd;
    pthread_mutex_unlock(&lock);
    return fd;
}

bool node_has_changed(fuse_ino_t id, const struct stat *status)
{
    pthread_mutex_lock(&lock);
    struct node *node = find(id);
    bool changed = node->size != status->st_size || node->ctime.tv_sec != status->st_ctim.tv_sec ||
                   node->ctime.tv_nsec != status->st_ctim.tv_nsec;
    node->size = status->st_size;
    node->ctime = status->st_ctim;
    pthread_mutex_unlock(&lock);
    return changed;
}
