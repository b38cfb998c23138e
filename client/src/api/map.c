/* Zero-copy views of contiguous datasets. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "client/src/api/request.h"
#include "client/src/base/lock.h"
#include "client/src/decode/result_type.h"

/* The path and stamp of one file that was used to reach the dataset. */
struct path_version {
    const char *path;
    struct stamp stamp;
    const struct path_version *next;
};

struct mapped {
    h5c_view view;
    void *pages;
    size_t n_bytes;
    struct arena arena;
    const struct path_version *versions;
};

struct mapping_request {
    const char *dataset;
    uint64_t first_row, n_rows;
    struct mapped *mapped;
};

static void clear(struct mapped *mapped)
{
    if (mapped->pages)
        munmap(mapped->pages, mapped->n_bytes);
    arena_free(&mapped->arena);
    memset(mapped, 0, sizeof *mapped);
}

static int check_mappable(const struct layout *layout)
{
    static const char *const reasons[] = {
        [H5C_COMPACT] = "it is compact: its data lies among the metadata",
        [H5C_CHUNKED] = "it is stored in chunks",
        [H5C_EXTERNAL] = "it is stored in other files",
        [H5C_VIRTUAL] = "it is virtual",
    };
    int rc = check_is_dataset(layout);
    if (rc)
        return rc;
    const char *reason =
        layout->storage == H5C_CONTIGUOUS ? layout->served_because : reasons[layout->storage];
    return reason ? FAIL(H5C_ERR_UNSUPPORTED, "it cannot be mapped: %s", reason) : H5C_OK;
}

/* Sets the view's shape and size, and finds where it starts within the dataset. */
static int fit_rows(const struct mapping_request *request, const struct layout *layout,
                    uint64_t *skipped)
{
    h5c_view *view = &request->mapped->view;
    uint64_t length = layout->rank ? layout->shape[0] : !layout->is_null;
    uint64_t left = length - MIN(request->first_row, length);
    uint64_t n_rows = request->n_rows == H5C_ALL_ROWS ? left : request->n_rows;
    if (request->first_row > length || n_rows > left)
        return FAIL(H5C_ERR_RANGE,
                    "%" PRIu64 " rows from row %" PRIu64 " are out of range: it has %" PRIu64,
                    n_rows, request->first_row, length);
    uint64_t row_bytes = layout->type->size;
    view->rank = layout->rank;
    view->shape[0] = layout->rank ? n_rows : 0;
    for (int axis = 1; axis < layout->rank; axis++)
        row_bytes *= view->shape[axis] = layout->shape[axis];
    view->size = n_rows * row_bytes;
    *skipped = request->first_row * row_bytes;
    return H5C_OK;
}

static int map_bytes(struct mapped *mapped, struct source *source, uint64_t offset)
{
    int rc = source_need_descriptor(source);
    if (rc)
        return rc;
    uint64_t file_size = source->file->stamp.size;
    if (offset > file_size || mapped->view.size > file_size - offset)
        return FAIL(H5C_ERR_CORRUPT, "its data lies past the end of the file");
    flush_mapped_writes(source->descriptor->fd, offset, mapped->view.size);
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE), n_bytes = lead + mapped->view.size;
    void *pages =
        mmap(NULL, n_bytes, PROT_READ, MAP_SHARED, source->descriptor->fd, (off_t)(offset - lead));
    if (pages == MAP_FAILED)
        return fail_errno(errno, "it cannot be mapped");
    mapped->pages = pages;
    mapped->n_bytes = n_bytes;
    mapped->view.data = (char *)pages + lead;
    return H5C_OK;
}

static int map_place(const struct place *place, void *context)
{
    const struct mapping_request *request = context;
    struct mapped *mapped = request->mapped;
    const struct layout *layout = place->layout;
    uint64_t skipped = 0;
    int rc = check_mappable(layout);
    if (rc == H5C_OK)
        rc = fit_rows(request, layout, &skipped);
    if (rc == H5C_OK)
        rc = result_type_choose(&(h5c_request){.flags = H5C_STORED_ORDER}, layout->type,
                                &mapped->arena, &mapped->view.datatype);
    mapped->view.data = "";
    if (rc || mapped->view.size == 0)
        return rc;
    if (layout->offset == OFFSET_UNWRITTEN)
        return FAIL(H5C_ERR_UNSUPPORTED, "it cannot be mapped: it has never been written");
    return map_bytes(mapped, place->source, layout->offset + skipped);
}

/* Records the file's stamp for h5c_view_is_current. For a live file, first waits one tick of the
 * file system's clock, since a change within the same tick would not move the stamp. */
static int add_version(struct mapped *mapped, const struct file *file)
{
    if (!file_is_settled(file))
        sleep_ns(stamp_tick(&file->stamp) - file_age(file));
    struct path_version *version = arena_allocate(&mapped->arena, 1, sizeof *version);
    const char *path = arena_copy(&mapped->arena, file->path, strlen(file->path) + 1);
    if (!version || !path)
        return FAIL_NO_MEMORY();
    *version = (struct path_version){path, file->stamp, mapped->versions};
    mapped->versions = version;
    return H5C_OK;
}

static int map_from(struct source *source, void *context)
{
    struct mapping_request *request = context;
    clear(request->mapped);
    int rc = with_place(
        source, &(struct lookup){.name = request->dataset, .work = map_place, .context = request});
    if (rc == H5C_OK)
        rc = add_version(request->mapped, source->file);
    const struct transaction *transaction = source->transaction;
    for (size_t i = 0; rc == H5C_OK && i < transaction->dependencies.count; i++)
        rc = add_version(request->mapped, transaction->dependencies.items[i]);
    return rc;
}

int h5c_map(h5c_client *client, const char *file, const char *dataset, uint64_t first_row,
            uint64_t n_rows, h5c_view **view)
{
    PUBLIC_CALL;
    if (!view)
        return call_result(FAIL(H5C_ERR_INVALID, "there is nowhere to put the view"), file,
                           dataset);
    *view = NULL;
    int rc = check_names(client, file, dataset, NULL);
    if (rc)
        return call_result(rc, file, dataset);
    struct mapped *mapped = calloc(1, sizeof *mapped);
    if (!mapped)
        return call_result(FAIL_NO_MEMORY(), file, dataset);
    rc = with_source(client, file, map_from,
                     &(struct mapping_request){dataset, first_row, n_rows, mapped});
    if (rc == H5C_OK)
        *view = &mapped->view;
    else
        h5c_unmap(&mapped->view);
    return call_result(rc, file, dataset);
}

bool h5c_view_is_current(const h5c_view *view)
{
    const struct path_version *version = CONTAINER_OF(view, struct mapped, view)->versions;
    struct file_status now;
    for (; version; version = version->next)
        if (stat_path(version->path, STAT_FRESH, &now) || !status_matches(&now, &version->stamp))
            return false;
    return true;
}

void h5c_unmap(h5c_view *view)
{
    if (!view)
        return;
    struct mapped *mapped = CONTAINER_OF(view, struct mapped, view);
    clear(mapped);
    free(mapped);
}
