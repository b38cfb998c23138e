#include "client/src/file/held_sources.h"

#include <stdlib.h>

#include "client/src/base/lock.h"
#include "client/src/file/open_files.h"

struct h5c_file *held_source_find(struct h5c_file *master, struct mapping_key key)
{
    library_lock();
    const struct held_source *source =
        (struct held_source *)table_find(&master->sources, &key, sizeof key);
    struct h5c_file *pin = source ? source->pin : NULL;
    if (pin)
        open_files_hold_again_locked(pin);
    library_unlock();
    return pin;
}

static struct held_source *last_source(const struct h5c_file *master, uint64_t dataset)
{
    struct table_entry *entry = dataset == ANY_DATASET
                                    ? master->datasets.first
                                    : table_find(&master->datasets, &dataset, sizeof dataset);
    return entry ? CONTAINER_OF(entry, struct held_source, dataset_entry) : NULL;
}

static bool insert(struct h5c_file *master, struct held_source *added)
{
    if (!table_add(&master->sources, &added->entry, &added->key, sizeof added->key))
        return false;
    struct held_source *last = last_source(master, added->key.dataset);
    if (!table_add(&master->datasets, &added->dataset_entry, &added->key.dataset,
                   sizeof added->key.dataset)) {
        table_remove(&master->sources, &added->entry);
        return false;
    }
    added->next = last ? last->next : added;
    if (last) {
        last->next = added;
        table_remove(&master->datasets, &last->dataset_entry);
    }
    return true;
}

int held_source_add(struct h5c_file *master, struct mapping_key key, struct h5c_file *source,
                    const char *path)
{
    size_t size = strlen(path) + 1;
    struct held_source *added = malloc(sizeof *added + size);
    if (!added)
        return FAIL_NO_MEMORY();
    *added = (struct held_source){.key = key, .pin = source};
    memcpy(added->path, path, size);
    library_lock();
    bool is_needless = !master->descriptor || table_find(&master->sources, &key, sizeof key);
    bool is_added = !is_needless && insert(master, added);
    if (is_added)
        open_files_hold_again_locked(source);
    library_unlock();
    if (!is_added)
        free(added);
    /* NOLINTNEXTLINE(*.Malloc): the table holds it */
    return is_added || is_needless ? H5C_OK : FAIL_NO_MEMORY();
}

struct held_source *held_source_take(struct h5c_file *master, uint64_t dataset)
{
    library_lock();
    struct held_source *last = last_source(master, dataset), *taken = last ? last->next : NULL;
    if (taken) {
        last->next = taken->next;
        table_remove(&master->sources, &taken->entry);
        if (taken == last)
            table_remove(&master->datasets, &last->dataset_entry);
    }
    library_unlock();
    return taken;
}
