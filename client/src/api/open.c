/* The public handles, which pin one version of a file. */
#include "client/src/api/open.h"

#include <stdlib.h>

#include "client/src/api/request.h"

static bool is_locking_off(void)
{
    const char *setting = secure_getenv("HDF5_USE_FILE_LOCKING");
    return setting && (strcmp(setting, "FALSE") == 0 || strcmp(setting, "0") == 0);
}

static int refuse_if_growing(const struct place *root, void *context)
{
    (void)context;
    root->source->file->is_hdf5 = true;
    return root->source->file->state == FILE_GROWING
               ? FAIL(H5C_ERR_BUSY, "a SWMR writer has the file open, so it has no one version")
               : H5C_OK;
}

int pin_check_is_hdf5(h5c_client *client, struct h5c_file *pin)
{
    struct lookup root = {.name = "/", .work = refuse_if_growing};
    int rc = pin->is_hdf5 ? H5C_OK : with_place_at(client, pin->name, &root);
    pin->is_hdf5 = rc == H5C_OK;
    return rc;
}

static int open_pinned(h5c_client *client, const char *path, unsigned flags, h5c_file **file)
{
    bool locks = flags & H5C_LOCK && !is_locking_off();
    struct retry retry = {0};
    int rc;
    do {
        rc = source_pin(client, path, locks, file);
        if (rc == H5C_OK && (rc = pin_check_is_hdf5(client, *file))) {
            pin_give_up(*file);
            *file = NULL;
        }
    } while ((rc == H5C_ERR_REWRITTEN || rc == H5C_ERR_CHANGED) &&
             (rc = retry_after_change(&retry, client)) == H5C_OK);
    return rc;
}

int h5c_open(h5c_client *client, const char *path, unsigned flags, h5c_file **file)
{
    PUBLIC_CALL;
    if (!file)
        return call_result(FAIL(H5C_ERR_INVALID, "there is nowhere to put the file"), path, NULL);
    *file = NULL;
    int rc = check_names(client, path, "", NULL);
    if (rc == H5C_OK && flags & ~(unsigned)H5C_LOCK)
        rc = FAIL(H5C_ERR_INVALID, "%#x is not made of h5c_open_flag", flags);
    return call_result(rc ? rc : open_pinned(client, path, flags, file), path, NULL);
}

const char *h5c_file_name(const h5c_file *file)
{
    return file->name;
}

void h5c_file_identity(const h5c_file *file, uint64_t identity[2])
{
    identity[0] = file->descriptor->device;
    identity[1] = file->descriptor->inode;
}

int h5c_file_path(const h5c_file *file, const char **path)
{
    PUBLIC_CALL;
    *path = NULL;
    /* If the stamp has moved, a second pin_use finds out whether the file was rewritten. */
    for (int attempt = 0; !*path; attempt++) {
        struct pin_use use;
        int rc = pin_use((h5c_file *)file, &use);
        if (rc)
            return call_result(rc, file->name, NULL);
        if (attempt > 0 || pin_shows(use.pin, use.descriptor, &use.stamp))
            *path = pin_path(file, &use.stamp);
        pin_keep_file(use.pin, use.file);
        descriptor_release(use.descriptor);
        node_unref(&use.pin->node);
    }
    return H5C_OK;
}

void h5c_close(h5c_file *file)
{
    DEFER_CANCELLATION;
    if (file)
        pin_close(file);
}
