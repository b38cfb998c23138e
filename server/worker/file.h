/* Open files, each of which is one version of a file, and the table of those that are kept. */
#ifndef WORKER_FILE_H
#define WORKER_FILE_H

#include "proto/util/table.h"
#include "server/jobs/job.h"
#include "server/worker/driver.h"

struct file {
    struct table_entry entry;
    uint64_t handle; /* NO_HANDLE unless it is kept */
    hid_t id;
    struct stamp stamp;
    bool live;
    uint64_t user_block_bytes;
    struct source source;
    enum spread spread;
    struct source *others; /* the files on disk after the first, whose stamps the reader checks */
    size_t n_others;
};

bool files_init(void);

/* Sets the descriptors that it takes to -1, and adds its H5Fopen calls to `n_opens`. */
int file_open(int *fds, size_t n_fds, const struct ask *ask, uint64_t *n_opens,
              struct file **opened);
void file_close(struct file *file);
/* H5C_ERR_CHANGED unless the file on disk is still the version that was opened. */
int file_check_unchanged(const struct file *file);

/* False if memory ran out. */
bool file_keep(struct file *file, uint64_t handle);
struct file *file_find(uint64_t handle);
/* Closes kept files that were deleted or changed, and appends their handles as native numbers. */
void files_sweep(struct buffer *changed, struct buffer *deleted);

#endif
